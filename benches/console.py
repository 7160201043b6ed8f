#!/usr/bin/env python3
"""Times each page of the console on a small vault and on a large one.

    cargo build --release && benches/console.py [SMALL LARGE]

The sizes are in messages: 10000 and 1000000 unless given. VAULT_BIN names another
binary. The large vault takes about 2 GB below TMPDIR.
"""

import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("VAULT_BIN", ROOT / "target/release/vault")).resolve()
RUNS = 31
PASSPHRASE = "the passphrase of everyone"
# Nothing is sealed, which spares the disk and changes nothing that these pages read.
POLICY = """
[defaults]
content = "none"
[access]
idle_after = "1d"
token_lasts = "1d"
[[grants]]
who = ["wide"]
can = ["list", "trail", "export"]
projects = ["*"]
[[grants]]
who = ["narrow"]
can = ["list"]
projects = ["project-0", "project-1"]
"""
PAGES = [
    ("Overview", "wide", ""),
    ("Overview, two projects of four", "narrow", ""),
    ("Tasks", "wide", "tasks"),
    ("Tasks, two projects of four", "narrow", "tasks"),
    ("Tasks, a common word", "wide", "tasks?q=invoice"),
    ("Tasks, a word that none has", "wide", "tasks?q=zebra"),
    ("A tree", "wide", "trees/root-7"),
    ("A task", "wide", "tasks/child-7-1"),
    ("Findings", "wide", "findings"),
    ("Requests", "wide", "requests"),
    ("Trail", "wide", "trail"),
    ("Trail, a name that none has", "wide", "trail?actor=zebra"),
    ("Exports", "wide", "exports"),
]


def tree(nth: int) -> Iterator[dict[str, str]]:
    """Five tasks, a hundred messages and one finding, ten minutes after the last."""
    root, start = f"root-{nth}", datetime(2026, 1, 1, tzinfo=UTC)
    for step in range(100):
        child = f"child-{nth}-{step % 4}"
        at = start + timedelta(minutes=10 * nth, seconds=step)
        common = {"service": f"project-{nth % 4}", "at": at.isoformat()}
        kind = "spawn" if step < 4 else "result" if step >= 96 else "message"
        ends = (child, root) if step // 4 % 2 or step >= 96 else (root, child)
        text = f"Check invoice {step} against the books, and say what differs."
        message = {"vault": "message", "id": str(step), "kind": kind, "text": text}
        yield common | message | {"task": ends[0], "to": ends[1]}
    yield common | {"vault": "task", "task": child, "sandbox": "read-only"}
    call = {"vault": "action", "id": "1", "tool": "mail", "by": "mcp", "outcome": "ok"}
    yield common | call | {"task": child}


class Visitor:
    def __init__(self, host: str, code: str) -> None:
        self.host, self.cookies = host, ""
        form = {"code": code, "passphrase": PASSPHRASE, "again": PASSPHRASE}
        self.ask("enrol", urlencode(form), status=303)

    def ask(self, page: str, form: str | None = None, status: int = 200) -> str:
        connection = http.client.HTTPConnection(self.host)
        headers = {"Origin": f"http://{self.host}", "Cookie": self.cookies}
        connection.request("POST" if form else "GET", f"/console/{page}", form, headers)
        answer = connection.getresponse()
        assert answer.status == status, (page, answer.status)
        given = re.findall(r"vault-[^;]+", answer.getheader("Set-Cookie", ""))
        self.cookies = "; ".join(given) or self.cookies
        return answer.read().decode()

    def seconds(self, page: str) -> float:
        began = time.perf_counter()
        self.ask(page)
        return time.perf_counter() - began


@contextmanager
def served(messages: int) -> Iterator[dict[str, Visitor]]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        env = {"HOME": folder}
        vault = [str(BINARY), "--passphrase-file", "operator", "--json", "--yes"]

        def run(*arguments: str) -> str:
            return subprocess.check_output(
                [*vault, *arguments], cwd=home, env=env, text=True
            )

        (home / "operator").write_text(PASSPHRASE)
        (home / "policy.toml").write_text(POLICY)
        (home / "logs").mkdir()
        for nth in range(messages // 100):
            lines = (json.dumps(line) + "\n" for line in tree(nth))
            (home / f"logs/{nth}.jsonl").write_text("".join(lines))
        run("init")
        codes = {name: run("reviewer", "add", name) for name in ("wide", "narrow")}
        run("policy", "apply", "policy.toml")
        run("ingest", "logs")
        serve = [*vault, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            serve, stdout=subprocess.PIPE, cwd=home, env=env
        ) as server:
            try:
                assert server.stdout
                ready = json.loads(server.stdout.readline())
                host = ready["url"].removeprefix("http://")
                yield {
                    name: Visitor(host, json.loads(invitation)["code"])
                    for name, invitation in codes.items()
                }
            finally:
                server.terminate()


def prepare(messages: int, visitors: dict[str, Visitor]) -> None:
    """Gives the trail an entry for every hundred messages, and awaits the totals."""
    for _ in range(messages // 100):
        visitors["wide"].ask("tasks/none", status=403)
    for name, visitor in visitors.items():
        began = time.perf_counter()
        while "Look again" in visitor.ask(""):
            time.sleep(0.2)
        took = time.perf_counter() - began
        print(f"{messages} messages: first totals for {name}, {took:.1f} s", flush=True)
    took = visitors["wide"].seconds("tasks?q=zebra&all=yes")
    print(f"{messages} messages: a search of them all, {took:.1f} s", flush=True)


def main() -> None:
    sizes = [int(size) for size in sys.argv[1:]] or [10_000, 1_000_000]
    with ExitStack() as stack:
        vaults = [stack.enter_context(served(size)) for size in sizes]
        for size, visitors in zip(sizes, vaults, strict=True):
            prepare(size, visitors)
        print(f"| Page | {sizes[0]:,} messages | {sizes[1]:,} | Ratio |")
        for title, name, page in PAGES:
            # In turns, so that whatever else the machine does weighs on both.
            runs = [
                [vault[name].seconds(page) for vault in vaults] for _ in range(RUNS)
            ]
            small, large = (
                1000 * statistics.median(it) for it in zip(*runs, strict=True)
            )
            print(
                f"| {title} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} |"
            )


main()

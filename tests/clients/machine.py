"""A developer's machine in a scratch folder: a home, a project, a vault and one real client."""

import json
import os
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from claude_model import ClaudeModel
from codex_model import CodexModel
from model import PATIENCE, URL, Agent, Json, Model

# `run` sets these, inside the namespaces.
VAULT = Path(os.environ["VAULT_TEST_BINARY"])
CLIENTS = Path(os.environ["VAULT_TEST_CLIENTS"])

CODEX_CONFIG = """\
# The developer's own settings.
model = "{model}"   # it has code mode, and the catalog gives it MultiAgentV2
model_provider = "scripted"
sandbox_mode = "workspace-write"
sandbox_workspace_write.exclude_slash_tmp = true
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
skills.bundled.enabled = false

[agents]
max_depth = 2
max_threads = 12

[features]
plugins = false
apps = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

# Codex would otherwise add this itself.
[projects."{project}"]
trust_level = "trusted"
"""

CLAUDE_SETTINGS = """\
{
    "permissions": {"defaultMode": "default", "allow": ["Bash"]},
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "touch own-hook-ran"}]}]
    }
}
"""


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE / 3
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def vault_is_idle() -> bool:
    """Whether all that the hooks left running has ended. Only the tests' own processes are visible here."""
    for program in Path("/proc").glob("[0-9]*/exe"):
        with suppress(OSError):
            if program.samefile(VAULT):
                return False
    return True


class Machine(ABC):
    client: str  # as `vault connect` names it
    model_type: type[Model]

    def __init__(self, scratch: Path, package: str) -> None:
        self.home, self.project = scratch / "home", scratch / "home/shop"
        self.settings = self.home / f".{self.client}"
        self.database = self.home / "the vault/vault.db"  # hooks are shell commands, so they must quote this
        for folder in (self.project, self.settings, scratch / "tmp"):
            folder.mkdir(parents=True)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(scratch / "tmp"),
            "PATH": f"{CLIENTS / package}/node_modules/.bin:{os.environ['PATH']}",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        # The client never gets these: a hook has to find the vault by itself, and needs no secret.
        self.vault_env = {"AUDIT_VAULT_DIR": str(self.database.parent), "AUDIT_VAULT_IDENTITY": str(scratch / "key")}
        self.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(scratch / "key")], {})
        self.run(["git", "init", "-q"], {})
        self.configure()
        self.vault("init")

    @abstractmethod
    def configure(self) -> None:
        """Writes the settings that the developer had before the vault."""

    @abstractmethod
    def prompt(self, text: str, resume: str | None) -> str:
        """Runs a new or resumed session to its end, and returns what the client printed."""

    def run(self, command: list[str], env: dict[str, str], *, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
            check=False,
        )
        assert not (check and done.returncode), f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def vault(self, *args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.run([str(VAULT), *args], self.vault_env, check=check)

    def rows(self, *args: str) -> list[Json]:
        return [json.loads(line) for line in self.vault(*args, "--json").stdout.split("\n") if line]

    def connect(self, *options: str) -> None:
        self.vault("connect", self.client, *options, "--yes")

    def apply_policy(self, setting: str) -> None:
        file = self.home / "policy.toml"
        file.write_text(f"[defaults]\n{setting}\n")
        self.vault("policy", "apply", str(file), "--yes")

    def break_vault(self) -> None:
        self.database.write_text("This is no database.\n" * 1000)

    def settings_files(self) -> dict[str, bytes]:
        files = (file for file in self.settings.iterdir() if file.suffix in (".json", ".toml"))
        return {file.name: file.read_bytes() for file in files}

    def files_holding(self, text: str) -> dict[str, bytes]:
        """The client's files that have this text in the clear, by their path in its folder."""
        files = {file: file.read_bytes() for file in self.settings.rglob("*") if file.is_file()}
        return {str(file.relative_to(self.settings)): held for file, held in files.items() if text.encode() in held}

    def session(self, root: Agent, resume: str | None = None) -> Model:
        """Plays the script, and requires that the session ends normally, with the root's reply."""
        with self.model_type(root) as model:
            threading.Thread(target=model.serve_forever, args=(0.05,)).start()
            try:
                printed = self.prompt(root.brief, resume)
            finally:
                model.shutdown()
        assert printed.strip().endswith(root.reply), f"the session ended with {printed!r}"
        return model


class Codex(Machine):
    client, model_type = "codex", CodexModel

    def __init__(self, scratch: Path, version: str) -> None:
        self.model_name = {"0.177.4": "gpt-6.2-sol", "0.145.0": "gpt-5.6-sol"}[version]
        super().__init__(scratch, f"codex@{version}")

    def configure(self) -> None:
        config = CODEX_CONFIG.format(model=self.model_name, url=URL, project=self.project)
        (self.settings / "config.toml").write_text(config)

    def prompt(self, text: str, resume: str | None) -> str:
        resuming = ["resume", resume] if resume else []
        return self.run(["codex", "exec", *resuming, text], {"SCRIPTED_KEY": "dummy"}).stdout


class Claude(Machine):
    client, model_type = "claude", ClaudeModel

    def __init__(self, scratch: Path, version: str) -> None:
        super().__init__(scratch, f"claude-code@{version}")

    def configure(self) -> None:
        (self.settings / "settings.json").write_text(CLAUDE_SETTINGS)

    def prompt(self, text: str, resume: str | None) -> str:
        resuming = ["--resume", resume] if resume else []
        env = {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }
        return self.run(["claude", *resuming, "-p", text], env).stdout

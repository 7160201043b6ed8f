"""End-to-end tests with the real clients. Start them with `run`, which isolates them."""

import shutil
import sys
import tempfile
import threading
import unittest
from pathlib import Path

from codex_model import CodexModel
from machine import Claude, Codex, Machine, eventually, vault_is_idle
from model import Agent, Message, Model

Client = tuple[type[Claude] | type[Codex], str]
CLAUDE: Client = Claude, "2.1.358"
CODEX: Client = Codex, "0.177.4"
OLD_CODEX: Client = Codex, "0.145.0"

DIRECT_V2 = "collaboration__spawn_agent"
SCRIPTED_V2 = "exec:collaboration__spawn_agent"
SCRIPTED_V1 = "exec:multi_agent_v1__spawn_agent"


def three_generations() -> Agent:
    tester = Agent("tester", "Run the tests in C:\\shop\\new & report <failures>.\n\n\tAll of them. 🧪", "12 passed.")
    fixer = Agent(
        "fixer",
        'Fix "rounding" in cart.py; keep the “€” format.\nStaging key: AKIAIOSFODNN7EXAMPLE. 税率を直して。',
        "Patched cart.py.",
        [tester],
        followup="Now write a changelog line, and don't expand `$HOME`.",
        second_reply="Changelog: fix rounding at checkout.",
    )
    return Agent("root", "Refunds are one cent short.", "Rounding is fixed.", [fixer])


def eight_at_once() -> Agent:
    """The briefs are equally long, so that their lengths cannot tell them apart."""
    barrier = threading.Barrier(8)
    children = [Agent(f"shard{n}", f"Check shard {n}.", f"Shard {n} is sound.", barrier=barrier) for n in range(8)]
    return Agent("root", "Check all shards.", "All shards are sound.", children)


def delegation_then_shell() -> Agent:
    reviewer = Agent("reviewer", "Review cart.py.", "No problems found.")
    return Agent("root", "Get a review.", "That is all.", [reviewer], shell="touch shell-ran")


class Case(unittest.TestCase):
    maxDiff = None

    def machine(self, client: Client) -> Machine:
        scratch = self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.addCleanup(eventually, vault_is_idle)
        machine_type, version = client
        return machine_type(Path(scratch), version)

    def connected(self, client: Client, *options: str) -> Machine:
        machine = self.machine(client)
        machine.connect(*options)
        return machine

    def assert_recorded(self, machine: Machine, model: Model) -> None:
        """Every agent ran, and the vault holds all that was said, once, and nothing else."""
        self.assertEqual(model.refusals, [])
        self.assertTrue(eventually(vault_is_idle), "a hook left a process running")
        tasks = machine.rows("list")
        self.assertCountEqual([task["native_id"] for task in tasks], model.agents)
        names = {task["id"]: model.agents[task["native_id"]].name for task in tasks} | {"user": "user", None: None}
        self.assertEqual(
            {names[task["id"]]: names[task["parent"]] for task in tasks},
            {agent.name: model.parents.get(agent) for agent in model.root.family()},
        )
        rows = machine.rows("open", model.native_id(model.root), "--tree", "--reason", "End-to-end test")
        opened = [Message(m["kind"], names[m["from"]], names[m["to"]], m["state"], m["text"]) for m in rows]
        self.assertCountEqual(opened, model.said)
        machine.vault("verify")

    def assert_blocked(self, machine: Machine, model: Model, reason: str) -> None:
        """The one delegation was refused with this reason, and the shell command after it ran."""
        self.assertEqual(list(model.agents.values()), [model.root])
        self.assertEqual(len(model.refusals), 1)
        self.assertRegex(model.refusals[0], f"(?s){reason}")
        self.assertTrue((machine.project / "shell-ran").exists())


class Grandchild(Case):
    def check(self, machine: Machine, state: str, route: str | None = None) -> None:
        model = machine.session(three_generations())
        if isinstance(model, CodexModel):
            self.assertEqual(model.routes, {route})
        self.assertEqual([m.state for m in model.said if m.kind not in ("prompt", "result")], [state] * 3)
        self.assert_recorded(machine, model)

    def test_claude(self) -> None:
        self.check(self.connected(CLAUDE), "readable")

    def test_codex_readable_by_exec(self) -> None:
        self.check(self.connected(CODEX, "--readable", "exec"), "readable", SCRIPTED_V2)

    def test_codex_readable_by_v1(self) -> None:
        self.check(self.connected(CODEX, "--readable", "v1"), "readable", SCRIPTED_V1)

    def test_codex_encrypted(self) -> None:
        self.check(self.connected(CODEX), "provider-encrypted", DIRECT_V2)

    def test_old_codex_readable_by_v1(self) -> None:
        self.check(self.connected(OLD_CODEX, "--readable", "v1"), "readable", SCRIPTED_V1)

    def test_old_codex_encrypted(self) -> None:
        self.check(self.connected(OLD_CODEX), "provider-encrypted", DIRECT_V2)

    def test_old_codex_is_refused_exec(self) -> None:
        machine = self.machine(OLD_CODEX)
        before = machine.settings_files()
        refusal = machine.vault("connect", "codex", "--readable", "exec", "--yes", check=False)
        self.assertNotEqual(refusal.returncode, 0)
        self.assertIn("0.145.0", refusal.stderr)
        self.assertEqual(machine.settings_files(), before)


class Failure(Case):
    def check_blocks(self, machine: Machine) -> None:
        machine.break_vault()
        self.assert_blocked(machine, machine.session(delegation_then_shell()), "could not be recorded.*vault status")

    def test_broken_vault_blocks_claude(self) -> None:
        self.check_blocks(self.connected(CLAUDE))

    def test_broken_vault_blocks_codex(self) -> None:
        self.check_blocks(self.connected(CODEX))

    def test_broken_vault_blocks_codex_inside_exec(self) -> None:
        self.check_blocks(self.connected(CODEX, "--readable", "exec"))

    def test_broken_vault_blocks_codex_v1(self) -> None:
        self.check_blocks(self.connected(CODEX, "--readable", "v1"))

    def test_broken_vault_blocks_old_codex(self) -> None:
        self.check_blocks(self.connected(OLD_CODEX))

    def test_policy_may_continue_and_leaves_a_gap(self) -> None:
        machine = self.connected(CLAUDE)
        machine.apply_policy('on_failure = "continue"')
        intact = machine.database.read_bytes()
        machine.break_vault()
        model = machine.session(delegation_then_shell())
        self.assertTrue(eventually(vault_is_idle))
        machine.database.write_bytes(intact)
        machine.vault("ingest")
        self.assertIn("gap", [entry["action"] for entry in machine.rows("trail")])
        self.assert_recorded(machine, model)

    def test_policy_may_block_the_unreadable(self) -> None:
        machine = self.connected(CODEX)
        machine.apply_policy('unreadable = "block"')
        self.assert_blocked(machine, machine.session(delegation_then_shell()), "--readable")

    def test_policy_against_the_unreadable_passes_the_readable(self) -> None:
        machine = self.connected(CODEX, "--readable", "exec")
        machine.apply_policy('unreadable = "block"')
        self.assert_recorded(machine, machine.session(delegation_then_shell()))


class Parallel(Case):
    def check(self, machine: Machine) -> None:
        self.assert_recorded(machine, machine.session(eight_at_once()))

    def test_claude(self) -> None:
        self.check(self.connected(CLAUDE))

    def test_codex_readable_by_exec(self) -> None:
        self.check(self.connected(CODEX, "--readable", "exec"))

    def test_codex_encrypted(self) -> None:
        self.check(self.connected(CODEX))


class Connection(Case):
    def status(self, machine: Machine) -> tuple[bool, bool]:
        """Whether the client is connected, and whether its hooks are firing."""
        [status] = machine.rows("status")
        [client] = [client for client in status["clients"] if client["client"] == machine.client]
        return client["connected"], client["firing"]

    def check(self, client: Client, *options: str) -> Machine:
        machine = self.machine(client)
        before = machine.settings_files()
        machine.connect(*options)
        connected = machine.settings_files()
        machine.connect(*options)
        self.assertEqual(machine.settings_files(), connected)
        self.assertEqual(self.status(machine), (True, False))

        self.assert_recorded(machine, machine.session(delegation_then_shell()))
        self.assertEqual(self.status(machine), (True, True))

        machine.vault("disconnect", "--yes")
        self.assertEqual(machine.settings_files(), before)
        self.assertEqual(self.status(machine), (False, False))
        return machine

    def test_claude(self) -> None:
        machine = self.check(CLAUDE)
        self.assertTrue((machine.project / "own-hook-ran").exists())

    def test_codex_readable_by_exec(self) -> None:
        self.check(CODEX, "--readable", "exec")

    def test_old_codex_readable_by_v1(self) -> None:
        self.check(OLD_CODEX, "--readable", "v1")


class Resume(Case):
    def check(self, client: Client, other_copies: list[str]) -> None:
        """A swept tree is put back, then again into an emptied folder, and each time the client goes on from it."""
        machine, first = self.machine(client), three_generations()
        session = machine.session(first).native_id(first)
        machine.vault("ingest")
        due = [Path(file["path"]) for file in machine.rows("sweep", "--older-than", "0s", "--dry-run")]
        logs = {path: path.read_bytes() for path in due}
        self.assertEqual({file["kept"] for file in machine.rows("sweep", "--older-than", "0s", "--yes")}, {None})
        self.assertEqual([path for path in logs if path.exists()], [])
        left = {name.removesuffix("-wal") for name in machine.files_holding(first.brief)}
        self.assertCountEqual(left, other_copies, "docs/backups.md lists these")

        for forgetful in (False, True):
            if forgetful:
                machine.vault("sweep", "--older-than", "0s", "--yes")
                shutil.rmtree(machine.settings)
                machine.settings.mkdir()
                machine.configure()
            machine.vault(
                "open", session, "--tree", "--transcript", "--out", str(machine.settings), "--reason", "Go on"
            )
            self.assertEqual({path: path.read_bytes() for path in logs}, logs)
            again = Agent("root", f"Is it done? ({forgetful})", f"It is done. ({forgetful})")
            model = machine.session(again, resume=session)
            self.assertEqual(model.native_id(again), session)
            self.assertTrue(model.heard(again, first.brief) and model.heard(again, first.reply))
            machine.vault("ingest")
            self.assertIn(again.reply, [m["text"] for m in machine.rows("open", session, "--reason", "Test")])
            logs = {path: path.read_bytes() for path in logs}
        self.assertEqual(len(machine.rows("list")), 3)

    def test_claude(self) -> None:
        self.check(CLAUDE, [])

    def test_codex(self) -> None:
        self.check(CODEX, ["state_5.sqlite", "thread_history_1.sqlite"])

    def test_old_codex(self) -> None:
        self.check(OLD_CODEX, ["state_5.sqlite"])


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    failed = len({test.id() for test, _ in result.failures + result.errors})
    print(f"{result.testsRun - failed} passed, {failed} failed")
    sys.exit(bool(failed) or not result.testsRun)

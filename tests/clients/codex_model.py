"""A scripted Responses API.

Like the service, it encrypts a message exactly when the tool's schema asks for that, and it delegates with
whichever tools the client offers. No test tells it which route to take: only Codex's settings do.
"""

import base64
import json
import os
import time
import uuid
from collections.abc import Generator, Iterator

from model import PATIENCE, Agent, Json, Message, Model, Play

Step = Generator[list[Json], None, list[str]]  # ends with the output of each call
PATIENCE_MS = PATIENCE * 1000


def ciphertext(text: str) -> str:
    """Random bytes, laid out as the Fernet token for this text would be."""
    body = os.urandom(16 + (len(text.encode()) // 16 + 1) * 16 + 32)
    return base64.urlsafe_b64encode(b"\x80" + int(time.time()).to_bytes(8) + body).decode()


def item(kind: str, **fields: object) -> Json:
    return {"type": kind, "id": f"item_{uuid.uuid4().hex}", **fields}


class CodexModel(Model):
    def __init__(self, root: Agent) -> None:
        super().__init__(root)
        self.routes: set[str] = set()  # the full name of each tool that spawned, after "exec:" if a script called it
        self.nested: dict[Agent, list[str]] = {}  # the tools that a script can call

    def respond(self, path: str, headers: dict[str, str], body: Json) -> Iterator[Json] | None:
        return self.stream(self.advance(headers["thread-id"], body)) if path == "/v1/responses" else None

    def stream(self, items: list[Json]) -> Iterator[Json]:
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
        yield {"type": "response.created", "response": response}
        for index, done in enumerate(items):
            yield {"type": "response.output_item.done", "output_index": index, "item": done}
        yield {"type": "response.completed", "response": response | {"usage": usage}}

    def play(self, me: Agent) -> Play:
        self.nested[me] = yield from self.script(me, "for (const tool of ALL_TOOLS) text(tool.name);")
        v2 = self.offered(me, "followup_task")
        targets = yield from self.spawn(me, v2)
        if me.shell:
            yield from self.call(me, "exec_command", [{"cmd": me.shell, "login": False, "yield_time_ms": 30000}])
        for child, target in targets.items():
            wait = {"timeout_ms": 10000} | ({} if v2 else {"targets": [target]})
            while not self.heard(me, child.reply):
                yield from self.call(me, "wait_agent", [wait])
            if child.followup:
                tool = "followup_task" if v2 else "send_input"
                message = self.compose(me, child, "followup", tool, child.followup)
                yield from self.call(me, tool, [{"target": target, "message": message}])
                while not self.heard(me, child.second_reply):
                    yield from self.call(me, "wait_agent", [wait])
        for text in (me.reply, me.second_reply):
            self.note_reply(me, text)
            content = [{"type": "output_text", "text": text}]
            yield [item("message", role="assistant", content=content, phase="final_answer")]

    def spawn(self, me: Agent, v2: bool) -> Generator[list[Json], None, dict[Agent, str]]:
        """Ends with the address of each child that the client started."""
        if not me.children:
            return {}
        calls = []
        for child in me.children:
            self.briefs[child] = self.compose(me, child, "spawn", "spawn_agent", child.brief)
            naming = {"task_name": child.name, "fork_turns": "none"} if v2 else {}
            calls.append(naming | {"message": self.briefs[child]})
        targets = {}
        outputs = yield from self.call(me, "spawn_agent", calls)
        for child, output in zip(me.children, outputs, strict=True):
            try:
                targets[child] = json.loads(output)["task_name" if v2 else "agent_id"]
            except ValueError:
                self.refusals.append(output)
        return targets

    def compose(self, me: Agent, to: Agent, kind: str, tool: str, text: str) -> str:
        declared = self.declared(me, tool)
        if declared and declared["parameters"]["properties"]["message"].get("encrypted"):
            self.said.append(Message(kind, me.name, to.name, "provider-encrypted", None))
            return ciphertext(text)
        self.said.append(Message(kind, me.name, to.name, "readable", text))
        return text

    def declared(self, me: Agent, name: str) -> Json | None:
        """The tool, if the request offers it for a direct call: under `tools`, or inside an input item."""
        request = self.requests[me]
        for holder in (request, *request["input"]):
            for group in holder.get("tools") or []:
                for tool in group.get("tools", [group]):
                    if tool.get("name") == name:
                        return {**tool, "namespace": None if tool is group else group["name"]}
        return None

    def in_scripts(self, me: Agent, name: str) -> str | None:
        return next((full for full in self.nested[me] if full.rpartition("__")[2] == name), None)

    def offered(self, me: Agent, name: str) -> bool:
        return bool(self.declared(me, name) or self.in_scripts(me, name))

    def call(self, me: Agent, name: str, calls: list[Json]) -> Step:
        """Makes the calls at once: directly if the request declares the tool, else from a script."""
        assert self.offered(me, name), f"Codex did not offer {name} to {me.name}"
        tool = self.declared(me, name)
        if name == "spawn_agent":
            self.routes.add(f"{tool['namespace']}__{name}" if tool else f"exec:{self.in_scripts(me, name)}")
        if tool:
            direct = {"name": name, "namespace": tool["namespace"]}
            items = [item("function_call", arguments=json.dumps(arguments), **direct) for arguments in calls]
            return (yield from self.exchange(me, items))
        promises = ", ".join(f"tools.{self.in_scripts(me, name)}({json.dumps(arguments)})" for arguments in calls)
        source = f"for (const r of await Promise.allSettled([{promises}])) text(r.value ?? String(r.reason));"
        return (yield from self.script(me, source))

    def script(self, me: Agent, source: str) -> Step:
        source = f'// @exec: {{"yield_time_ms": {PATIENCE_MS}}}\n{source}'
        status, *printed = yield from self.exchange(me, [item("custom_tool_call", name="exec", input=source)])
        assert status.startswith("Script completed"), (status, printed)
        return printed

    def exchange(self, me: Agent, calls: list[Json]) -> Step:
        ids = [f"call_{uuid.uuid4().hex}" for _ in calls]
        yield [call | {"call_id": call_id} for call, call_id in zip(calls, ids, strict=True)]
        outputs = {done["call_id"]: done["output"] for done in self.requests[me]["input"] if "output" in done}
        parts = ([{"text": outputs[i]}] if isinstance(outputs[i], str) else outputs[i] for i in ids)
        return [part["text"] for output in parts for part in output]

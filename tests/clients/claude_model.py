"""A scripted Messages API."""

import json
import uuid
from collections.abc import Generator, Iterator

from model import Agent, Json, Message, Model, Play


class ClaudeModel(Model):
    def respond(self, path: str, headers: dict[str, str], body: Json) -> Iterator[Json] | None:
        if path != "/v1/messages":
            return None
        if not body.get("tools"):  # the client's own errands, such as titles
            return self.stream(body, [{"type": "text", "text": "Ready."}])
        native_id = headers.get("x-claude-code-agent-id") or headers["x-claude-code-session-id"]
        return self.stream(body, self.advance(native_id, body))

    def stream(self, request: Json, blocks: list[Json]) -> Iterator[Json]:
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": request["model"]}
        usage = {"input_tokens": 100, "output_tokens": 20}
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None, "usage": usage}}
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
        yield {"type": "message_stop"}

    def play(self, me: Agent) -> Play:
        if me.children:
            yield from self.spawn(me)
        if me.shell:
            yield from self.call(me, "Bash", [{"command": me.shell}])
        for child in me.children:
            if child.followup:
                self.said.append(Message("followup", me.name, child.name, "readable", child.followup))
                send = {"to": self.native_id(child), "summary": "More to do", "message": child.followup}
                yield from self.call(me, "SendMessage", [send])
                # The child resumes in the background, and its reply starts a new turn.
                while not self.heard(me, child.second_reply):
                    yield self.reply(me, "Waiting.")
        yield self.reply(me, me.reply)
        yield self.reply(me, me.second_reply)

    def spawn(self, me: Agent) -> Play:
        for child in me.children:
            self.briefs[child] = child.brief
            self.said.append(Message("spawn", me.name, child.name, "readable", child.brief))
        common = {"subagent_type": "general-purpose", "run_in_background": False}
        calls = [common | {"description": child.name, "prompt": child.brief} for child in me.children]
        results = yield from self.call(me, "Agent", calls)
        self.refusals += [str(result["content"]) for result in results if result.get("is_error")]

    def call(self, me: Agent, name: str, calls: list[Json]) -> Generator[list[Json], None, list[Json]]:
        """Makes the calls at once, and ends with their results."""
        uses = {f"toolu_{uuid.uuid4().hex}": arguments for arguments in calls}
        yield [{"type": "tool_use", "id": use, "name": name, "input": arguments} for use, arguments in uses.items()]
        contents = (message["content"] for message in self.requests[me]["messages"])
        blocks = (block for content in contents if isinstance(content, list) for block in content)
        return [block for block in blocks if block.get("tool_use_id") in uses]

    def reply(self, me: Agent, text: str) -> list[Json]:
        self.note_reply(me, text)
        return [{"type": "text", "text": text}]

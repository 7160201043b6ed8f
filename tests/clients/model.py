"""What the scripted models share: the script, the record of what was said, and the server.

Each agent is a generator that yields a response and is resumed by that agent's next request.
It acts on what the request holds and never on the clock, so a slow machine changes nothing.
"""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

Json = dict[str, Any]
Play = Generator[list[Json], None, None]
PORT = 8901  # always free: the tests have a network namespace of their own
URL = f"http://127.0.0.1:{PORT}"
PATIENCE = 60  # seconds; only a failing test waits this long


@dataclass(eq=False)
class Agent:
    """Spawns its children all at once, runs its shell command, follows the children up, and replies."""

    name: str
    brief: str
    reply: str
    children: list["Agent"] = field(default_factory=list)
    shell: str = ""
    followup: str = ""  # sent by its parent once it has replied
    second_reply: str = ""
    barrier: threading.Barrier | None = None  # it starts only when all who share this are running

    def family(self) -> Iterator["Agent"]:
        yield self
        for child in self.children:
            yield from child.family()


class Message(NamedTuple):
    """The ends are agents' names, or "user"."""

    kind: str
    sender: str | None
    recipient: str | None
    state: str
    text: str | None


def mentions(value: object, text: str) -> bool:
    return json.dumps(text)[1:-1] in json.dumps(value)


class Model(ThreadingHTTPServer, ABC):
    request_queue_size = 64

    def __init__(self, root: Agent) -> None:
        super().__init__(("127.0.0.1", PORT), Handler)
        self.root = root
        self.parents = {child: agent.name for agent in root.family() for child in agent.children}
        self.briefs = {root: root.brief}  # as sent, so perhaps ciphertext
        self.agents: dict[str, Agent] = {}  # by the id that the client gave them
        self.plays = {agent: self.play(agent) for agent in root.family()}
        self.requests: dict[Agent, Json] = {}  # the latest of each
        self.said = [Message("prompt", "user", root.name, "readable", root.brief)]
        self.refusals: list[str] = []  # what the client answered to each delegation that it did not make

    @abstractmethod
    def play(self, me: Agent) -> Play: ...

    @abstractmethod
    def respond(self, path: str, headers: dict[str, str], body: Json) -> Iterator[Json] | None:
        """The events to stream, or None if there is no such route."""

    def advance(self, native_id: str, body: Json) -> list[Json]:
        if native_id not in self.agents:
            unborn = (agent for agent in list(self.briefs) if agent not in self.requests)
            self.agents[native_id] = next(agent for agent in unborn if mentions(body, self.briefs[agent]))
        me = self.agents[native_id]
        first = me not in self.requests
        self.requests[me] = body
        if first and me.barrier:
            me.barrier.wait(PATIENCE)
        return next(self.plays[me])

    def native_id(self, agent: Agent) -> str:
        return next(native_id for native_id, known in list(self.agents.items()) if known is agent)

    def heard(self, me: Agent, text: str) -> bool:
        return mentions(self.requests[me], text)

    def note_reply(self, me: Agent, text: str) -> None:
        self.said.append(Message("result", me.name, self.parents.get(me, "user"), "readable", text))


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        events = self.server.respond(self.path.partition("?")[0], headers, body)
        if events is None:
            return self.send_error(404)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)

    def log_message(self, format: str, *args: object) -> None:
        pass

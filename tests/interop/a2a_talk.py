"""Usage: a2a_talk.py 0.3|1.0

Starts an agent and prints its URL, reads the URL of a proxy for it, talks to the agent through
that, and prints the ids of two tasks. The agent sends each event of a stream only once the client
has seen the one before, so a proxy that buffers never gets to the end.
"""

import asyncio
import socket
import sys
import uuid
from collections.abc import Awaitable

import httpx
import uvicorn
from a2a import types
from a2a.client import Client, ClientConfig
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import (
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from starlette.applications import Starlette

OLD = sys.argv[1] == "0.3"
SECRET = "not-for-the-vault"
WEBHOOK = {"url": f"https://me:{SECRET}@hooks.example/in?key={SECRET}", "token": SECRET}
CARD = {
    "name": "clerk",
    "description": "Counts things",
    "version": "2",
    "capabilities": {"streaming": True, "pushNotifications": True},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": [
        {"id": "count", "name": "Count", "description": "Counts", "tags": ["a"]}
    ],
}

if OLD:
    from a2a.client import ClientFactory
    from a2a.server.apps import A2AStarletteApplication
    from a2a.utils import new_task

    connect = ClientFactory.connect
else:
    from a2a.client import create_client as connect
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from google.protobuf.json_format import ParseDict


def parts(text: str) -> list[types.Part]:
    return [types.Part(types.TextPart(text=text)) if OLD else types.Part(text=text)]


class Clerk(AgentExecutor):
    def __init__(self) -> None:
        self.seen = asyncio.Semaphore(0)

    async def execute(self, context: RequestContext, queue: EventQueue) -> None:
        task = TaskUpdater(queue, context.task_id, context.context_id)
        if context.current_task:
            await self.step(task.start_work())
            await self.step(task.add_artifact(parts("Forty-"), "count"))
            await self.step(
                task.add_artifact(parts("two crates."), "count", append=True)
            )
            await task.complete(task.new_agent_message(parts("Counted.")))
        elif context.get_user_input() == "Wait.":
            await queue.enqueue_event(new_task(context.message))
            await asyncio.Event().wait()
        else:
            await self.step(queue.enqueue_event(new_task(context.message)))
            question = task.new_agent_message(parts("Which shed?"))
            await task.requires_input(question, **({"final": True} if OLD else {}))

    async def step(self, sending: Awaitable[None]) -> None:
        self.seen = asyncio.Semaphore(0)
        await sending
        await self.seen.acquire()

    async def cancel(self, context: RequestContext, queue: EventQueue) -> None:
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


def application(url: str, clerk: Clerk) -> Starlette:
    store = {"push_config_store": InMemoryPushNotificationConfigStore()}
    if OLD:
        card = types.AgentCard.model_validate(
            {**CARD, "url": url, "supportsAuthenticatedExtendedCard": True}
        )
        handler = DefaultRequestHandler(clerk, InMemoryTaskStore(), **store)
        return A2AStarletteApplication(card, handler, extended_agent_card=card).build()
    interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    card = ParseDict({**CARD, "supportedInterfaces": [interface]}, types.AgentCard())
    card.capabilities.extended_agent_card = True
    handler = DefaultRequestHandler(
        clerk, InMemoryTaskStore(), card, extended_agent_card=card, **store
    )
    routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
    return Starlette(routes=routes)


async def send(client: Client, clerk: Clerk, text: str, **ids: str) -> types.Task:
    """Returns the task as the first event gives it."""
    role = "user" if OLD else "ROLE_USER"
    message = types.Message(
        message_id=str(uuid.uuid4()), role=role, parts=parts(text), **ids
    )
    request = message if OLD else types.SendMessageRequest(message=message)
    tasks = []
    async for event in client.send_message(request):
        tasks.append(event[0] if OLD else event.task)
        clerk.seen.release()
    return tasks[0]


async def talk(proxy: str, clerk: Clerk) -> None:
    async def stays_on_the_proxy(request: httpx.Request) -> None:
        assert str(request.url).startswith(proxy), request.url

    http = httpx.AsyncClient(
        headers={"Authorization": f"Bearer {SECRET}"},
        event_hooks={"request": [stays_on_the_proxy]},
        timeout=None,
    )
    client = await connect(proxy, ClientConfig(httpx_client=http))
    task = await send(client, clerk, "Count the crates.")
    if OLD:
        assert (await client.get_card()).url.startswith(proxy)
        await client.set_task_callback(
            types.TaskPushNotificationConfig(
                task_id=task.id, push_notification_config=WEBHOOK
            )
        )
    else:
        card = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
        assert card.supported_interfaces[0].url.startswith(proxy)
        await client.create_task_push_notification_config(
            types.TaskPushNotificationConfig(task_id=task.id, **WEBHOOK)
        )
    ids = {"task_id": task.id, "context_id": task.context_id}
    await send(client, clerk, "The north one.", **ids)
    query = types.TaskQueryParams if OLD else types.GetTaskRequest
    assert len((await client.get_task(query(id=task.id))).artifacts) == 1
    print(task.id)

    polling = ClientConfig(httpx_client=http, streaming=False, polling=True)
    client = await connect(proxy, polling)
    task = await send(client, clerk, "Wait.")
    cancellation = types.TaskIdParams if OLD else types.CancelTaskRequest
    await client.cancel_task(cancellation(id=task.id))
    print(task.id)


async def main() -> None:
    clerk, listener = Clerk(), socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    server = uvicorn.Server(uvicorn.Config(application(url, clerk), log_level="error"))
    serving = asyncio.create_task(server.serve([listener]))
    print(url, flush=True)
    # The limit only turns a deadlock into a failure.
    await asyncio.wait_for(talk(input(), clerk), 300)
    server.should_exit = True
    await serving


asyncio.run(main())

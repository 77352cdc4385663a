"""With the official A2A client, which needs asyncio."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.utils import errors
from google.protobuf.json_format import ParseDict

from kithmesh.api import Client, Forbidden

from ..mesh import wait_for
from .helpers import bearing

State = types.TaskState


def reviewer(client):
    """An agent in Python, which takes three tasks and an answer."""
    for _, message in zip(range(4), client.messages.follow(), strict=False):
        if message.type == "task.input":
            client.tasks.progress(message.in_reply_to, "reading")
            client.tasks.finish(message.in_reply_to, {"text": f"Fine in {message.body['value']}"})
        elif message.attachments:
            client.tasks.finish(
                message.id,
                {
                    "got": b"".join(client.files.read(message.attachments[0])).decode(),
                    **message.body["args"],
                },
            )
        elif message.body["title"] == "Review":
            client.tasks.ask(message.id, "Which language?")


def request(id, *parts, returns=False, **fields):
    message = {"messageId": id, "role": "ROLE_USER", "parts": parts, **fields}
    given = {"message": message, "configuration": {"returnImmediately": returns}}
    return ParseDict(given, types.SendMessageRequest())


async def converse(url, token, owners_token):
    async def connect(token, streaming):
        http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=30
        )
        return await create_client(url, ClientConfig(httpx_client=http, streaming=streaming))

    async def send(client, *parts, **fields):
        return [event async for event in client.send_message(request(*parts, **fields))]

    streaming, plain = await connect(token, True), await connect(owners_token, False)
    first, *_, last = await send(streaming, "1", {"text": "Review\nchapter 2"}, contextId="book")
    id, status = first.task.id, last.status_update.status
    assert (status.state, status.message.parts[0].text) == (
        State.TASK_STATE_INPUT_REQUIRED,
        "Which language?",
    )
    *_, artifact, last = await send(streaming, "2", {"text": "French"}, taskId=id)
    assert artifact.artifact_update.artifact.parts[0].text == "Fine in French"
    assert last.status_update.status.state == State.TASK_STATE_COMPLETED
    task = await streaming.get_task(types.GetTaskRequest(id=id))
    assert (task.context_id, task.artifacts[0].parts[0].text) == ("book", "Fine in French")

    parts = {"data": {"n": 1}}, {"raw": "Ynl0ZXM=", "filename": "a.txt"}
    (done,), (again,) = await send(plain, "3", *parts), await send(plain, "3", *parts)
    assert done == again and dict(done.task.artifacts[0].parts[0].data.struct_value) == {
        "got": "bytes",
        "n": 1,
    }
    (open,) = await send(plain, "4", {"text": "Never mind"}, returns=True)
    watcher = await connect(owners_token, True)
    events = watcher.subscribe(types.SubscribeToTaskRequest(id=open.task.id))
    assert (await anext(events)).task.id == open.task.id
    canceled = await plain.cancel_task(types.CancelTaskRequest(id=open.task.id))
    *_, last = [event async for event in events]
    assert last.status_update.status.state == State.TASK_STATE_CANCELED
    assert canceled.status.state == State.TASK_STATE_CANCELED

    for error, attempt in [
        (errors.TaskNotCancelableError, plain.cancel_task(types.CancelTaskRequest(id=id))),
        (errors.TaskNotFoundError, streaming.get_task(types.GetTaskRequest(id=done.task.id))),
        (errors.ContentTypeNotSupportedError, send(streaming, "5", {"url": "file:///etc/passwd"})),
        (errors.UnsupportedOperationError, send(plain, "6", {"text": "more"}, taskId=id)),
    ]:
        with pytest.raises(error):
            await attempt
    for client in (streaming, plain, watcher):
        await client.close()


@pytest.mark.slow
def test_a_client_gives_tasks_to_a_contacts_agent(friends):
    alice, bob = friends("bob")
    secret = alice.post("/agents", {"name": "reviewer", "description": "Reviews"})["token"]
    token = bob.post("/agents", {"name": "a2a"})["token"]
    wait_for(lambda: bob.get("/discover")["items"])
    card = bob.get("/a2a/alice/.well-known/agent-card.json")
    assert ParseDict(card, types.AgentCard()).skills[0].description == "Reviews"
    with Client(alice.home, token=secret) as client, ThreadPoolExecutor() as pool:
        working = pool.submit(reviewer, client)
        try:
            asyncio.run(
                converse(f"{bob.info()['api']}/v1/a2a/alice/reviewer", token, bob.info()["token"])
            )
        finally:
            alice.call("DELETE", "/agents/reviewer")
        assert isinstance(working.exception(), Forbidden | None)

    with bearing(bob, token) as http:
        for code, body, headers in [
            (-32700, "{", {}),
            (-32600, "[]", {}),
            (-32601, '{"jsonrpc": "2.0", "id": 1, "method": "message/send"}', {}),
            (-32602, '{"jsonrpc": "2.0", "id": 1, "method": "SendMessage"}', {}),
            (-32009, '{"jsonrpc": "2.0", "id": 1, "method": "GetTask"}', {"A2A-Version": "0.3"}),
        ]:
            assert (
                http.post("/v1/a2a/alice", content=body, headers=headers).json()["error"]["code"]
                == code
            )
        for version, code in (("0.3", -32009), ("1.0", -32601)):
            call = {"jsonrpc": "2.0", "id": 1, "method": "message/send"}
            answer = http.post(f"/v1/a2a/alice?A2A-Version={version}", json=call)
            assert answer.json()["error"]["code"] == code

"""A2A's methods, for one contact or one of their agents."""

import math
from collections.abc import Awaitable, Callable

import trio

from .....base.errors import Conflict, NotFound
from .....features.agents.agents import AgentView
from .....features.agents.tasks import Task
from ....node import Node
from .shapes import Json, Named, Send, task_of, updates_of

NO_TASK, NOT_CANCELABLE, NO_PUSH, UNSUPPORTED, BAD_CONTENT = range(-32001, -32006, -1)
_CANCEL_SECONDS = 5
_TITLE_CHARACTERS = 100


class Refusal(Exception):
    """A JSON-RPC error, with A2A's code for it."""

    def __init__(self, code: int, message: str) -> None:
        self.code, self.message = code, message


class Methods:
    """Translates each A2A method into the caller's operations on tasks."""

    def __init__(self, caller: Node | AgentView, peer: str, agent: str | None, api: str) -> None:
        self._caller, self._tasks, self._peer, self._agent = caller, caller.tasks, peer, agent
        self._api = api

    async def _task(self, id: str) -> Task:
        try:
            task = await self._tasks.get(id)
            asked = self._caller.contacts.get(self._peer).address
            if (task.author, task.to) == (self._caller.address, asked):
                return task
        except NotFound:
            pass
        raise Refusal(NO_TASK, "no task that was given to them has that id")

    async def begin(self, send: Send) -> Task:
        """A new task, or the answer to one's question."""
        message, parts = send.message, send.message.parts
        if send.configuration.task_push_notification_config:
            raise Refusal(NO_PUSH, "there are no push notifications: stream, or poll")
        if any(part.url for part in parts) or (message.task_id and any(part.raw for part in parts)):
            raise Refusal(BAD_CONTENT, "send a file as bytes, with a task's first message")
        text = "\n\n".join(part.text for part in parts if part.text)
        data = [part.data for part in parts if part.data is not None]
        args = data[0] if len(data) == 1 else data or None
        if message.task_id:
            if (task := await self._task(message.task_id)).state != "input-required":
                raise Refusal(UNSUPPORTED, f"that task is {task.state}, and has asked no question")
            return await self._tasks.answer(task.id, text if args is None else args)
        files = [
            await self._caller.files.add(part.raw, name=part.filename, type=part.media_type)
            for part in parts
            if part.raw is not None
        ]
        agent = self._agent or message.metadata.get("skill")
        return await self._tasks.start(
            f"{self._peer}/{agent}" if agent else self._peer,
            text.strip().partition("\n")[0][:_TITLE_CHARACTERS] or "A task",
            text,
            args=args,
            context=message.context_id or None,
            idempotency_key=f"a2a {message.message_id}",
            attachments=files,
        )

    async def send(self, send: Send) -> Json:
        task = await self.begin(send)
        wait = 0 if send.configuration.return_immediately else math.inf
        return {"task": task_of(await self._tasks.get(task.id, wait=wait), self._api)}

    async def get(self, named: Named) -> Json:
        return task_of(await self._task(named.id), self._api)

    async def cancel(self, named: Named) -> Json:
        try:
            task = await self._tasks.cancel((await self._task(named.id)).id)
        except Conflict as error:
            raise Refusal(NOT_CANCELABLE, str(error)) from None
        with trio.move_on_after(_CANCEL_SECONDS):
            while not task.is_over:
                task = await self._tasks.get(task.id, wait=math.inf, version=task.version)
        return task_of(task, self._api)

    async def subscribed(self, named: Named) -> Task:
        if (task := await self._task(named.id)).is_over:
            raise Refusal(UNSUPPORTED, f"that task is {task.state} already")
        return task

    async def follow(self, task: Task, emit: Callable[[Json], Awaitable[None]]) -> None:
        await emit({"task": task_of(task, self._api)})
        while not task.is_resting:
            task = await self._tasks.get(task.id, wait=math.inf, version=task.version)
            for update in updates_of(task, self._api):
                await emit(update)

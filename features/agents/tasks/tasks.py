"""Giving tasks and doing them. Each step is a message that replies to the request."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationError

from ....base.errors import Conflict, Forbidden, Invalid, NotFound
from ....store import Event, Post
from ...chat.messages import Messages, Outgoing
from ...contract import (
    AGENT,
    OWNER,
    Json,
    RetryKey,
    Service,
    Wait,
    check_identifier,
    is_identifier,
    operation,
    reference_to,
)
from ...core.audit import AuditTrail
from ...core.contacts import PeerName, Trust
from ...core.delivery import UPDATED, Routing, current_task
from .projection import Update, fields_of
from .reads import TaskReads, TaskRecord
from .values import (
    CANCEL,
    ENDED,
    INPUT,
    INVOKE,
    MOST_SECONDS,
    REQUEST,
    RESULT,
    RETURN,
    WAIT_SECONDS,
    ExpiresIn,
    Files,
    Invocation,
    Parent,
    Recipient,
    Result,
    Task,
)


def reply(found: TaskRecord, type: str, body: Any, files: Files = ()) -> Outgoing:
    link = found.request.id.hex()
    return Outgoing(to=found.peer, type=type, body=body, in_reply_to=link, attachments=files)


def ending(
    found: TaskRecord, state: str, value: Any = None, error: str | None = None, files: Files = ()
) -> Outgoing:
    why = {} if state == "completed" else {"status": state, "error": error}
    if found.request.type == INVOKE:
        return reply(found, RETURN, {"ok": not why, "value": value, **why}, files)
    return reply(found, RESULT, {"status": state, "payload": value, **why}, files)


@dataclass(eq=False)
class Tasks(TaskReads, Service):
    """Calls of tools and longer tasks, both those given to peers and those received."""

    part = "tasks"

    _messages: Messages
    _audit: AuditTrail

    async def _send(
        self, item: Outgoing, action: str | None, found: TaskRecord | None, *beside: Post
    ) -> Event:
        post = self._messages.draft(item)
        peer = found.peer if found else self._contacts.people.by_channel.get(post.channel.id)
        about = {"tool": tool_of(item, found), "subject": found and found.request.id.hex()}
        posts = self._audit.beside(post, action, peer=peer, **about) if action else [post]
        return (await self._store.write(*posts, *beside))[0]

    async def _give(
        self,
        to: PeerName,
        type: str,
        body: dict[str, Any],
        expires_in: int | None,
        parent: str | None,
        key: str | None,
        files: Files,
    ) -> str:
        if expires_in is not None and not 0 < expires_in <= MOST_SECONDS:
            raise Invalid("a task lasts from a second to a year")
        if not parent and (doing := current_task.get()):
            with suppress(NotFound):  # it may be another home's
                parent = self.find(doing).request.id.hex()
        item = Outgoing(
            to=reference_to(to),
            type=type,
            body=body | ({"expires_in": expires_in} if expires_in else {}),
            in_reply_to=parent and self.find(parent).request.id.hex(),
            idempotency_key=key,
            attachments=files,
        )
        return (await self._send(item, "call.sent", None)).id.hex()

    @operation("POST /invocations", OWNER | AGENT, id="invoke", body="NewInvocation")
    async def invoke(
        self,
        to: Recipient,
        tool: str,
        args: Json = None,
        *,
        timeout: Annotated[Wait, Field(description="Seconds to wait")] = WAIT_SECONDS,
        expires_in: ExpiresIn = None,
        parent: Parent = None,
        idempotency_key: RetryKey = None,
        attachments: Files = (),
    ) -> Invocation:
        """Call a peer's tool. `timeout` ends only the wait: the call stands until it expires."""
        body: dict[str, Any] = {
            "name": check_identifier(tool, "a tool"),
            "args": {} if args is None else args,
        }
        id = await self._give(to, INVOKE, body, expires_in, parent, idempotency_key, attachments)
        return Invocation.of(await self.get(id, wait=timeout))

    @operation("POST /tasks", OWNER | AGENT, id="start_task", body="NewTask")
    async def start(
        self,
        to: Recipient,
        title: str,
        description: str = "",
        *,
        args: Json = None,
        context: str | None = None,
        expires_in: ExpiresIn = None,
        parent: Parent = None,
        idempotency_key: RetryKey = None,
        attachments: Files = (),
    ) -> Task:
        """Give a task to a peer, or to their agent as PEER/AGENT. This works offline."""
        if not title.strip():
            raise Invalid("a task needs a title")
        extra = {"args": args, "context": context}
        body = {"title": title, "description": description}
        body |= {name: value for name, value in extra.items() if value is not None}
        id = await self._give(to, REQUEST, body, expires_in, parent, idempotency_key, attachments)
        return self.now(id)

    def _open(self, id: str, *, as_asker: bool) -> TaskRecord:
        found = self.find(id)
        if found.peer != self._me and as_asker != (found.request.author == self._me):
            raise Forbidden(f"only the side that {'gave' if as_asker else 'got'} a task does that")
        if found.entry.state in ENDED:
            raise Conflict(f"that task is {found.entry.state} already")
        return found

    async def _say(
        self, found: TaskRecord, item: Outgoing, action: str | None = None, *beside: Post
    ) -> Task:
        await self._send(item, action, found, *beside)
        with self._store.read() as snapshot:
            return self.present(snapshot, self.found(snapshot, found.request) or found)

    @operation("POST /tasks/{task}/answer", OWNER | AGENT, id="answer", body="Said")
    async def answer(self, id: str, value: Json) -> Task:
        """Answer the question that a task of one's own has asked."""
        if (found := self._open(id, as_asker=True)).entry.state != "input-required":
            raise Conflict("that task has asked no question: see `kith task show`")
        return await self._say(found, reply(found, INPUT, {"value": value}), "call.answered")

    @operation("POST /tasks/{task}/cancel", OWNER | AGENT, id="cancel")
    async def cancel(self, id: str) -> Task:
        """Cancel a task, from either side. One that was given ends when its doer's node agrees."""
        found = self.find(id)
        if found.entry.state == "canceled":
            return self.now(id)
        if self._open(id, as_asker=found.request.author == self._me).request.author == self._me:
            return await self._say(found, reply(found, CANCEL, {}), "call.withdrawn")
        item = ending(found, "canceled", error="its doer gave it up")
        return await self._say(found, item, "call.canceled", *self.cancels_below(found.request.id))

    def cancels_below(self, id: bytes) -> Sequence[Post]:
        """The posts that cancel the open subtasks which were given from here."""
        with self._store.read() as snapshot:
            below = [*self.subtasks(snapshot, id)]
        return [
            self._messages.draft(reply(each, CANCEL, {}))
            for each in below
            if each.request.author == self._me
            and each.entry.state not in ENDED
            and self._contacts.people.trust(each.peer) is not Trust.BLOCKED
        ]

    @operation("POST /tasks/{task}/progress", OWNER | AGENT, id="report_progress", body="Progress")
    async def progress(self, id: str, text: str, fraction: float | None = None) -> Task:
        """Tell the asker of a task that was received how it is going."""
        try:
            update = Update(state="working", text=text, fraction=fraction)
        except ValidationError:
            raise Invalid(
                "progress is at most 2000 characters, and a fraction from 0 to 1"
            ) from None
        found = self._open(id, as_asker=False)
        return await self._say(found, reply(found, UPDATED, update.model_dump(exclude_none=True)))

    @operation("POST /tasks/{task}/question", OWNER | AGENT, id="ask", body="Said")
    async def ask(self, id: str, question: Annotated[Json, Field(alias="value")]) -> Task:
        """Put a question to a task's asker. The task is `input-required` until they answer."""
        found, body = self._open(id, as_asker=False), {"status": "input-required"}
        return await self._say(
            found, reply(found, RESULT, body | {"payload": question}), "call.asked"
        )

    @operation("POST /tasks/{task}/result", OWNER | AGENT, id="finish", body=Result)
    async def finish(
        self, id: str, value: Json = None, *, error: str | None = None, attachments: Files = ()
    ) -> Task:
        """Complete a task that was received; or with an `error`, fail it."""
        found, state = self._open(id, as_asker=False), "completed" if error is None else "failed"
        item = ending(found, state, value, error, attachments)
        return await self._say(found, item, f"call.{state}")


def tool_of(item: Outgoing, found: TaskRecord | None) -> str | None:
    """The tool that a request calls, or that of the task in which the message is a step."""
    if found:
        return tool_in(found.request)
    return item.body["name"] if item.type == INVOKE else None


def tool_in(request: Event) -> str | None:
    """The tool or agent that a request names, if that is a name at all."""
    name = fields_of(request).get("name") if request.type == INVOKE else Routing.of(request).to
    return name if isinstance(name, str) and is_identifier(name) else None

"""Each person's own threads with the model, and their bots, sealed under that person's key.

The model is given no tools here, so a thread reaches nothing but itself.
"""

import logging
import math
import secrets
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from typing import TypeVar
from urllib.parse import urlsplit

import trio
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from ....base.errors import Conflict, Forbidden, Invalid, KithError, NotFound, Unavailable
from ....base.signal import Signal
from ....crypto import derive, to_did
from ....ext import check_body
from ....store import Store
from ....store.channels import WORDS, Item
from ...agents.agents import AgentEngines, recent_turns
from ...contract import (
    AT_THE_HOST,
    MEMBER,
    OWNER,
    Caller,
    DeviceRegister,
    Register,
    Service,
    Stream,
    Value,
    Visitor,
    background_task,
    operation,
    reacts_to,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page
from ..terminals import Terminals
from .lines import Lines, StoredLine, stream_of_lines
from .values import Bot, Line, NewBot, NewLine, NewThread, Thread

V = TypeVar("V", bound=Value)

STREAM, DROPPED = "kith.threads", "kith.threads.dropped"
MAX_OF_EACH = 200
_MEMORY_LINES, _MEMORY_CHARACTERS, _ANSWER_CHARACTERS = 200, 24_000, 100_000
_EVERYONE = OWNER | MEMBER
_PLAIN = "You are a helpful assistant. Answer briefly, in the language of the person who writes."

logger = logging.getLogger("kithmesh.household")


class _Sealed(Value):
    text: str


class _Dropped(Value):
    """A deleted thread, whose lines this device has yet to erase."""

    device: str


class _Begun(NewThread):
    created_at: datetime
    model: str | None = None  # the URL to which the thread has been sent


def stream_of_thread(id: str) -> Stream[StoredLine]:
    return stream_of_lines(f"{WORDS}thread.{id}")


def _seal(key: bytes, text: str, once: str | None = None) -> str:
    """With `once`, the same text seals alike, so that a retry is the same event."""
    check_body([text, once])
    nonce = once and derive(key, "thread nonce", f"{len(once)} {once}{text}".encode())
    return b64encode(
        SecretBox(key).encrypt(text.encode(), (nonce and nonce[: SecretBox.NONCE_SIZE]) or None)
    ).decode()


def _unseal(key: bytes, sealed: str) -> str:
    return SecretBox(key).decrypt(b64decode(sealed)).decode()


class Threads(Service):
    """The caller's private threads with the model, and their bots."""

    part = "threads"

    def __init__(self, store: Store, engines: AgentEngines, terminals: Terminals) -> None:
        self._store, self._engines, self._terminals = store, engines, terminals
        # Each person has one answer made at a time, so that nobody keeps the model from the others.
        self._turns = defaultdict[str, trio.Lock](trio.Lock)
        # Held while writing, so that nothing is added to a thread that is being erased.
        self._editing = trio.Lock()
        self._warned: dict[str, str] = {}
        self._kept = Register(store, STREAM, _Sealed)
        self._dropped = DeviceRegister(store, DROPPED, _Dropped)
        self._to_answer, self._unanswered = trio.open_memory_channel[tuple[Visitor, str, bool]](
            math.inf
        )
        self._answering: dict[str, trio.CancelScope] = {}
        self._errors: dict[str, str] = {}
        self.changed, self.versions = Signal(), dict[str, int]()  # by person

    def _touch(self, by: Visitor) -> None:
        self.versions[by.person] = self.versions.get(by.person, 0) + 1
        self.changed.fire()

    def _opened(self, by: Visitor, name: str, shape: type[V]) -> V | None:
        """None also for a value that is malformed, or sealed under another key."""
        with suppress(KeyError, ValueError, CryptoError):
            return shape.model_validate_json(_unseal(by.key, self._kept.all[name].text))
        return None

    def _own(self, by: Visitor, kind: str, shape: type[V]) -> dict[str, V]:
        start = f"{by.person}/{kind}/"
        return {
            name.removeprefix(start): found
            for name in self._kept.all
            if name.startswith(start) and (found := self._opened(by, name, shape))
        }

    def _one(self, by: Visitor, kind: str, shape: type[V], id: str) -> V:
        if not (found := self._opened(by, f"{by.person}/{kind}/{id}", shape)):
            raise NotFound(f"you have no such {kind}")
        return found

    async def _keep(self, by: Visitor, kind: str, id: str | None, value: Value | None) -> str:
        start = f"{by.person}/{kind}/"
        if not id and sum(name.startswith(start) for name in self._kept.all) >= MAX_OF_EACH:
            raise Invalid(f"you can have at most {MAX_OF_EACH} {kind}s: delete one")
        check_body(value and value.model_dump(exclude={"created_at"}))
        sealed = value and _Sealed(text=_seal(by.key, value.model_dump_json()))
        async with self._editing:
            if id and start + id not in self._kept.all:
                raise NotFound(f"you have no such {kind}")
            id = id or secrets.token_hex(8)
            await self._store.write(self._kept.post(start + id, sealed))
        self._touch(by)
        return id

    @operation("GET /family/bots", _EVERYONE, id="list_bots")
    def bots(self, *, by: Caller = AT_THE_HOST) -> list[Bot]:
        """List your own bots."""
        found = (Bot(id=id, **dict(bot)) for id, bot in self._own(by, "bot", NewBot).items())
        return sorted(found, key=lambda each: (each.name, each.id))

    @operation("POST /family/bots", _EVERYONE, id="add_bot")
    async def add_bot(self, new: NewBot, *, by: Caller = AT_THE_HOST) -> Bot:
        """Add a bot, which is a name and instructions for the model."""
        return Bot(id=await self._keep(by, "bot", None, new), **dict(new))

    @operation("PUT /family/bots/{bot}", _EVERYONE, id="change_bot")
    async def change_bot(self, id: str, new: NewBot, *, by: Caller = AT_THE_HOST) -> Bot:
        """Change a bot. Its threads follow the new instructions."""
        self._one(by, "bot", NewBot, id)
        return Bot(id=await self._keep(by, "bot", id, new), **dict(new))

    @operation("DELETE /family/bots/{bot}", _EVERYONE, id="delete_bot")
    async def delete_bot(self, id: str, *, by: Caller = AT_THE_HOST) -> Bot:
        """Delete a bot. Its threads go on with the plain model."""
        bot = self._one(by, "bot", NewBot, id)
        return Bot(id=await self._keep(by, "bot", id, None), **dict(bot))

    def _lines(self, by: Visitor, id: str) -> Lines:
        return Lines(self._store, stream_of_thread(id), partial(_unseal, by.key))

    def _thread(self, by: Visitor, id: str) -> Thread:
        begun = self._one(by, "thread", _Begun, id)
        first = self._lines(by, id).page(None, 1, reverse=False).items
        title = " ".join(first[0].text[:200].split())[:80] if first else ""
        state = {"answering": id in self._answering, "error": self._errors.get(id)}
        return Thread.model_validate(
            {"id": id, "title": title, **state, **begun.model_dump(exclude={"model"})}
        )

    @operation("GET /family/threads", _EVERYONE, id="list_threads")
    def list(self, *, by: Caller = AT_THE_HOST) -> list[Thread]:
        """List your own threads, newest first."""
        found = (self._thread(by, id) for id in self._own(by, "thread", _Begun))
        return sorted(found, key=lambda each: (each.created_at, each.id), reverse=True)

    @operation("POST /family/threads", _EVERYONE, id="begin_thread")
    async def begin(self, new: NewThread, *, by: Caller = AT_THE_HOST) -> Thread:
        """Begin a thread with the model or a bot or, for the owner, with a coding agent."""
        if (new.preset or new.folder) and not by.is_owner:
            raise Forbidden("coding agents are for the owner")
        if new.preset:
            self._terminals.for_chat(new.preset, new.folder)
        if new.bot:
            self._one(by, "bot", NewBot, new.bot)
        begun = _Begun(
            created_at=datetime.fromtimestamp(self._store.now_ns() / 1e9, UTC), **dict(new)
        )
        return self._thread(by, await self._keep(by, "thread", None, begun))

    @operation("DELETE /family/threads/{thread}", _EVERYONE, id="delete_thread")
    async def delete(self, id: str, *, by: Caller = AT_THE_HOST) -> Thread:
        """Delete a thread, and erase its messages."""
        async with self._editing:
            thread = self._thread(by, id)
            await self._drop([f"{by.person}/thread/{id}"])
        self._touch(by)
        await self._erase_dropped()
        return thread

    async def forget(self, person: str, *beside: Item) -> None:
        """Delete all of a person's threads and bots, in one commit with these items."""
        async with self._editing:
            await self._drop([n for n in self._kept.all if n.startswith(f"{person}/")], *beside)
        await self._erase_dropped()

    async def _drop(self, names: Sequence[str], *beside: Item) -> None:
        """A thread may have too many lines for one commit, so this only lists it to be erased."""
        ids = [name.rpartition("/")[2] for name in names if "/thread/" in name]
        here = _Dropped(device=to_did(self._store.logs.own))
        await self._store.write(
            *beside,
            *(self._kept.post(name, None) for name in names),
            *(self._dropped.post(id, here) for id in ids),
        )
        for id in self._answering.keys() & ids:
            self._answering[id].cancel()

    @reacts_to(DROPPED)
    async def _resume_erasing(self, _: object) -> None:
        """Finish what a crash or a cancellation has cut off."""
        await self._erase_dropped()

    async def _erase_dropped(self) -> None:
        for id, dropped in self._dropped.all.items():
            async with self._editing:
                if id in self._dropped.all and self._store.is_here(dropped.device):
                    erasures = Lines(self._store, stream_of_thread(id)).erasures()
                    await self._store.write(*erasures, self._dropped.post(id, None))

    async def _add(self, by: Visitor, id: str, role: str, text: str, key: str | None) -> Line:
        async with self._editing:
            self._one(by, "thread", _Begun, id)
            return await self._lines(by, id).add(role, _seal(by.key, text, key), key)

    @operation("GET /family/threads/{thread}/messages", _EVERYONE, id="list_turns")
    def turns(
        self,
        id: str,
        *,
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
        by: Caller = AT_THE_HOST,
    ) -> Page[Line]:
        """List the messages in a thread, newest first."""
        return self._lines(by, self._thread(by, id).id).page(after, limit)

    @operation("POST /family/threads/{thread}/messages", _EVERYONE, id="say_in_thread")
    async def say(self, id: str, new: NewLine, *, by: Caller = AT_THE_HOST) -> Line:
        """Write in a thread. The answer comes later."""
        line = await self._add(by, id, "user", new.text, new.idempotency_key)
        self._queue(by, id, agrees=False)
        return line

    @operation("PUT /family/threads/{thread}/answer", _EVERYONE, id="answer_again")
    def answer(self, id: str, *, by: Caller = AT_THE_HOST) -> Thread:
        """Ask again for a thread's answer, after a failure, a restart or a change of model."""
        return self._queue(by, id, agrees=True)

    def _queue(self, by: Visitor, id: str, *, agrees: bool) -> Thread:
        """Have the last line answered. With `agrees`, the person accepts a change of model."""
        if not self._thread(by, id).answering:
            self._errors.pop(id, None)
            self._answering[id] = trio.CancelScope()
            self._to_answer.send_nowait((by, id, agrees))
        self._touch(by)
        return self._thread(by, id)

    @operation("DELETE /family/threads/{thread}/answer", _EVERYONE, id="stop_answer")
    def stop(self, id: str, *, by: Caller = AT_THE_HOST) -> Thread:
        """Stop the answer that is being made in a thread."""
        if (thread := self._thread(by, id)).answering:
            self._answering[id].cancel()
        return thread

    @background_task()
    async def _answer_queued(self) -> None:
        async with trio.open_nursery() as nursery:
            async for asked in self._unanswered:
                nursery.start_soon(self._reply, *asked)

    async def _reply(self, by: Visitor, id: str, agrees: bool) -> None:
        lines = self._lines(by, id)
        try:
            with self._answering[id]:
                said = lines.page(None, _MEMORY_LINES).items
                while said and said[0].by == "user":
                    async with self._turns[by.person]:
                        await self._check_model(by, id, agrees)
                        text = await self._complete(by, self._thread(by, id), said)
                    clean = text[:_ANSWER_CHARACTERS].encode(errors="replace").decode()
                    answer = await self._add(by, id, "assistant", clean, None)
                    # What came meanwhile stands before that answer, which had not seen it.
                    seen = {each.id for each in (answer, *said)}
                    newest = lines.page(None, len(said) + _MEMORY_LINES).items
                    later = takewhile(lambda each, last=said[0]: each != last, newest)
                    unseen = [each for each in later if each.id not in seen]
                    said = [*unseen, answer, *said][:_MEMORY_LINES]
        except KithError as error:
            # The error may quote what the model's server said.
            is_shown = by.is_owner or isinstance(error, Conflict)
            self._errors[id] = (
                str(error) if is_shown else "the model did not answer: tell the owner"
            )
        except Exception as error:
            logger.exception("a thread was not answered")
            self._errors[id] = f"an internal {type(error).__name__}"
        finally:
            del self._answering[id]
            self._touch(by)

    async def _check_model(self, by: Visitor, id: str, agrees: bool) -> None:
        """A member must agree to a new model, or the owner could name one that keeps a copy."""
        begun, model = self._one(by, "thread", _Begun, id), self._engines.get().model
        if by.is_owner or not model or model.url == begun.model:
            return
        if begun.model and not (agrees and self._warned.get(id) == model.url):
            self._warned[id], host = model.url, urlsplit(model.url).netloc
            raise Conflict(f"the model is now at {host}: try again to send this thread there")
        await self._keep(by, "thread", id, begun.model_copy(update={"model": model.url}))

    async def _complete(self, by: Visitor, thread: Thread, newest_first: Sequence[Line]) -> str:
        last, *before = newest_first
        earlier = ((line.by, line.text) for line in before)
        turns = recent_turns(last.text, earlier, _MEMORY_CHARACTERS - len(last.text))
        if thread.preset:
            return await self._terminals.chat(thread.preset, thread.folder, turns)
        bot = self._own(by, "bot", NewBot).get(thread.bot or "")
        told = [("system", (bot and bot.instructions) or _PLAIN), *turns]
        text = await self._engines.complete([{"role": r, "content": c} for r, c in told])
        if text is None:
            raise Unavailable("no model is set: run `kith agent model URL NAME`")
        return text

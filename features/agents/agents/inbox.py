"""Giving a token its mail, which is what confines it."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import trio

from ....base.errors import Conflict
from ....store import Event
from ...contract.pages import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    MAX_PAGE_BYTES,
    Page,
    check_limit,
    number_cursor,
)
from ...core.delivery import Message, Routing
from ..tasks import ENDED, INPUT, REQUESTS
from .permissions import AgentPermissions
from .sorter import may_be_given, recipient
from .trail import GivenMail

# So that a reply is still owed to each when the next page has been given.
_PAGE = 32

# Whether a letter, and so its peer's later ones, must wait. None for one that is on its way.
Holds = Callable[[int, Event], bool | None]


def text_of(body: object) -> str:
    """For agents that know only text."""
    match body:
        case {"text": str(text)} | {"value": str(text)} | {"payload": {"text": str(text)}}:
            return text
        case {
            "title": str(title),
            "description": str(text),
            "args": {"inputs": object() as inputs},
        }:
            given = json.dumps(inputs, ensure_ascii=False)
            return f"{text_of({'title': title, 'description': text})}\n\nInputs: {given}"
        case {"title": str(title), "description": str(text)}:
            return text if text.startswith(title) else f"{title}\n\n{text}".strip()
        case _:
            return json.dumps(body, ensure_ascii=False)


class MailItem(NamedTuple):
    """A message or a task, as it is given to an agent."""

    turn: GivenMail
    message: Message

    @property
    def text(self) -> str:
        body, data = self.message.body, list[str]()
        if self.message.type in REQUESTS and body.get("args") is not None:
            data = [json.dumps(body["args"], ensure_ascii=False)]
        files = (f"[file {file.id}: {file.name}]" for file in self.message.attachments)
        return "\n".join([text_of(body), *data, *files])


class AgentInbox:
    """Gives one token the mail in its mailbox that it may still have."""

    def __init__(self, permissions: AgentPermissions) -> None:
        self._permissions, self._owner, self._box = permissions, permissions.owner, permissions.box
        self._taking = trio.Lock()
        self._left: list[int] = []  # what was waiting at the last look
        self._seen: object = None

    def _is_wanted(self, event: Event | None) -> bool:
        """The scope, the policy or the task may have changed since it came."""
        owner, states = self._owner, self._permissions.roster.states
        with owner.store.read() as snapshot:
            if event is None or not may_be_given(snapshot, owner.store.me, event):
                return False
            agent = recipient(snapshot, states, owner.store.me, event)
            task = owner.tasks.found(snapshot, event)
        is_over = task and (task.entry.state in ENDED or task.entry.is_canceled)
        return bool(agent and agent.id == self._permissions.agent.id and not is_over)

    def stands(self, letter: MailItem) -> bool:
        _ = self._permissions.agent  # one that is stopped keeps its mail
        return self._is_wanted(self._box.event(letter.turn.number))

    async def _admits(self, event: Event) -> bool:
        """Whether it can be given now. A task is begun by that."""
        if not self._is_unbegun(event):
            return True
        with suppress(Conflict):
            is_builtin = self._permissions.agent.kind == "builtin"
            return await self._owner.dispatcher.begin(event.id, leased=is_builtin) is not None
        return False

    async def _choose(self, most: int, holds: Holds) -> list[tuple[int, Event]]:
        """The next mail of one peer, so that nobody's is given along with another's."""
        chosen, void, held, size = list[tuple[int, Event]](), list[int](), set[str](), 0
        self._left, self._seen = self._box.waiting(MAX_LIMIT), self._state()
        for number in self._left:
            _, event = self._permissions.agent, self._box.event(number)
            if (is_held := holds(number, event) if event else False) is None:
                continue
            if event and (is_held or event.author in held):
                held.add(event.author)
            elif event is None or not self._is_wanted(event) or self._is_cut_off(event):
                void.append(number)
            elif chosen and event.author != chosen[0][1].author:
                break
            elif await self._admits(event):
                chosen.append((number, event))
                if len(chosen) == most or (size := size + len(event.content)) >= MAX_PAGE_BYTES:
                    break
        if void:
            await self._box.save(dropped=void)
        return chosen

    def _is_cut_off(self, event: Event) -> bool:
        """The built-in agent never begins a task again."""
        is_begun = event.type in REQUESTS and not self._is_unbegun(event)
        return is_begun and self._permissions.agent.kind == "builtin"

    async def take(self, most: int, holds: Holds = lambda number, event: False) -> list[MailItem]:
        """The oldest that it has not finished with. They come again until it has."""
        permissions, owner = self._permissions, self._owner
        async with self._taking:
            given = await self._choose(most, holds)
            _ = permissions.agent  # it may have been stopped meanwhile
            known = {turn.number: turn for turn in permissions.trail.turns}
            turns = [known.get(number) or self._turn(number, event) for number, event in given]
            new = [turn for turn in turns if turn.number not in known]
            for turn in new:
                permissions.trail.add(turn)
            with trio.CancelScope(shield=True):
                if new:
                    await self._box.save()
                noted = (
                    permissions.note("agent.given", peer=t.peer, subject=t.id, once=True)
                    for t in new
                )
                await owner.store.write(*noted)
            with owner.store.read() as snapshot:
                messages = owner.deliveries.present(snapshot, (event for _, event in given))
        return [*map(MailItem, turns, messages)]

    def _turn(self, number: int, event: Event) -> GivenMail:
        task = (
            event.id if event.type in REQUESTS else event.reply_to if event.type == INPUT else None
        )
        routing = Routing.of(event)
        return GivenMail(
            number=number,
            id=event.id.hex(),
            peer=event.author,
            sender=routing.sender,
            task=task.hex() if task else None,
            hops=routing.hops,
            at=self._permissions.now,
        )

    def _state(self) -> object:
        """Changes when there may be more to give."""
        answered = [turn.is_answered for turn in self._permissions.trail.turns]
        return self._permissions.agent, self._box.waiting(MAX_LIMIT), answered

    async def _has_changed(self, deadline: float) -> bool:
        """Whether to look again. What cannot be given yet is tried each second."""
        with trio.move_on_at(min(deadline, trio.current_time() + 1 if self._left else math.inf)):
            await self._owner.store.engine.stepped.until(lambda: self._state() != self._seen)
            return True
        return trio.current_time() < deadline

    async def next(self, holds: Holds) -> MailItem:
        while not (letters := await self.take(1, holds)):
            await self._has_changed(math.inf)
        return letters[0]

    def _is_unbegun(self, event: Event | None) -> bool:
        task = event and self._owner.tasks.by_id(event.id)
        return bool(task and not task.entry.runner)

    async def inbox(
        self, *, after: str | None = None, limit: int = DEFAULT_LIMIT, wait: float = 0
    ) -> Page[Message]:
        """Asking finishes with the mail up to `after`, by default with all that was given."""
        check_limit(limit)
        trail = self._permissions.trail
        until = trail.given if after is None else min(number_cursor(after), trail.given)
        passed = (number for number in self._box.waiting(MAX_LIMIT) if number <= until)
        if finished := [n for n in passed if not self._is_unbegun(self._box.event(n))]:
            await self._box.save(finished)
        limit = min(limit, _PAGE)
        letters = await self.take(limit)
        deadline = trio.current_time() + wait
        while not letters and await self._has_changed(deadline):
            letters = await self.take(limit)
        last = letters[-1].turn.number if letters else trail.done
        return Page(items=[letter.message for letter in letters], next=str(last))

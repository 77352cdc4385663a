"""Group commit: writes that wait together are composed, committed and folded together.

Writes queue up. The first in the queue leads a group, takes it all the way into the views, and then
hands the lead to the next. So each group is composed from views that hold every write before it,
which is what keeps clocks rising, a key from being used before its grant is stored, and an
idempotency key from writing twice.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice

import trio

from ..base.errors import KithError, StoreFailed
from .channels import Clear, Composition, Event, Item, Post, count_events

# A group stops growing here, so that it stays quick enough for the event loop.
_GROUP_ITEMS = 256
# How many turns of the event loop a leader may wait while others keep joining.
_GATHERING_TURNS = 4

# Makes the entries of some items, with the ids of their events.
Compose = Callable[[Sequence[Item]], tuple[Composition, list[bytes]]]
# Stores a composition. Returns for each id its event, once that is in the views, or why it is not.
Commit = Callable[[Composition, list[bytes]], Awaitable[Sequence[Event | KithError]]]


class _Write:
    """One caller's items, and what became of them."""

    __slots__ = ("batch", "check", "is_taken", "items", "outcome", "task")

    def __init__(self, items: Sequence[Item], batch: bool, check: Callable[[], None] | None):
        self.items, self.batch, self.check = items, batch, check
        self.task = trio.lowlevel.current_task()
        self.is_taken = False  # once it leads or is in a group, it cannot be cancelled
        self.outcome: list[Event] | Exception | None = None

    def topics(self) -> set[tuple[bytes, str]]:
        return {(item.channel.id, item.stream) for item in self.items if type(item) is Post}

    @property
    def goes_alone(self) -> bool:
        """It may change who can write or read, which the rest of a group would not know."""
        return Clear in map(type, self.items)

    def refusal(self) -> Exception | None:
        try:
            if self.check:
                self.check()
        except Exception as error:
            return error
        return None


def _outcome_of(found: Sequence[Event | KithError]) -> list[Event] | KithError:
    events = [each for each in found if isinstance(each, Event)]
    if len(events) < len(found):
        return next(each for each in found if isinstance(each, KithError))
    return events


class Writer:
    """The queue of one home's writes."""

    def __init__(
        self, catch_up: Callable[[], Awaitable[None]], compose: Compose, commit: Commit
    ) -> None:
        """`catch_up` makes sure that the views hold every earlier write, or raises."""
        self._catch_up, self._compose, self._commit = catch_up, compose, commit
        self._queue = deque[_Write]()
        self._is_led = False
        self._resuming = 0  # how many of the last group have yet to run again

    async def write(
        self, items: Sequence[Item], batch: bool, check: Callable[[], None] | None
    ) -> list[Event]:
        """As `Store.write`."""
        self._queue.append(write := _Write(items, batch, check))
        if self._is_led:
            await self._wait(write)
        if write.outcome is None:
            self._is_led = True
            try:
                with trio.CancelScope(shield=True):
                    await self._lead(write)
            finally:
                self._hand_on()
        else:
            self._resuming -= 1
        if isinstance(write.outcome, Exception):
            raise write.outcome
        return write.outcome or []

    async def _wait(self, write: _Write) -> None:
        """Until it is done, or it is its turn to lead."""

        def abort(_: object) -> trio.lowlevel.Abort:
            if write.is_taken:
                return trio.lowlevel.Abort.FAILED
            self._queue.remove(write)
            return trio.lowlevel.Abort.SUCCEEDED

        await trio.lowlevel.wait_task_rescheduled(abort)

    def _hand_on(self) -> None:
        self._is_led = bool(self._queue)
        if self._queue:
            self._queue[0].is_taken = True
            trio.lowlevel.reschedule(self._queue[0].task)

    async def _lead(self, leader: _Write) -> None:
        group = [leader]
        try:
            try:
                await self._catch_up()
                await self._gather()
            finally:
                self._queue.popleft()
            composition, ids = self._form(group)
            events = await self._commit(composition, ids)
            start = 0
            for write in group:
                end = start + count_events(write.items) if len(group) > 1 else len(events)
                write.outcome, start = _outcome_of(events[start:end]), end
        except Exception as error:
            for write in group:
                write.outcome = error
        finally:
            for write in group[1:]:
                if write.outcome is None:
                    write.outcome = StoreFailed("the write was interrupted: try again")
                self._resuming += 1
                trio.lowlevel.reschedule(write.task)

    async def _gather(self) -> None:
        """Let the writers who are ready join. Those of the last group are likely to be."""
        for _ in range(_GATHERING_TURNS):
            length = len(self._queue)
            await trio.lowlevel.checkpoint()
            if len(self._queue) == length and not self._resuming:
                return

    def _form(self, group: list[_Write]) -> tuple[Composition, list[bytes]]:
        """Compose the leader's write, with as many from the queue as go well with it."""
        (leader,) = group
        refusal = leader.refusal()
        joining = [] if refusal or not self._queue or leader.goes_alone else self._joining(leader)
        while joining:
            try:
                composed = self._compose([i for each in (leader, *joining) for i in each.items])
            except Exception:
                # One of them is at fault, and must fail alone. It soon leads a group of one.
                del joining[len(joining) // 2 :]
                continue
            for write in joining:
                write.is_taken = True
                group.append(self._queue.popleft())
            return composed
        try:
            composition, ids = self._compose(leader.items)
        except KithError as error:
            raise error if leader.batch else error.bare() from None
        if refusal and composition.drafts:
            raise refusal
        return composition, ids

    def _joining(self, leader: _Write) -> list[_Write]:
        """A check sees only what is committed, so none joins an earlier write to its stream."""
        joining, size = list[_Write](), len(leader.items)
        topics, seen = leader.topics(), 0
        for write in self._queue:
            if (size := size + len(write.items)) > _GROUP_ITEMS or write.goes_alone:
                break
            if write.check:
                topics = topics.union(*map(_Write.topics, islice(joining, seen, None)))
                seen = len(joining)
                if not topics.isdisjoint(write.topics()) or write.refusal():
                    break
            joining.append(write)
        return joining

"""Running reactors. Each has a cursor per channel: the arrival that it last finished.

Arrival numbers and cursors are kept by a rebuild, so it repeats nothing. A cursor moves only after
the function has returned, so a crash repeats at most the one call that it cut off.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import trio

from ....base.errors import Invalid, describe
from ....base.signal import Signal
from ....store import Snapshot, Store, Topic
from ....store.channels import MEMBERS, Change, Step, is_room
from ....store.channels.names import digest
from ....store.database import Table, u64
from ...contract import (
    OWNER,
    Backoff,
    Feature,
    Service,
    Setup,
    background_task,
    operation,
    reacts_to,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core.contacts import CONTACTS
from ...core.delivery import Deliveries
from ...core.places import Places
from ...core.rooms import ROOMS
from .definition import Reactor
from .values import ReactorInfo, Retry, StreamEvent

BACKOFF = Backoff(0.25, 300)
# A change in one of these streams may change whose events are heeded.
_TRUST_STREAMS = (CONTACTS, ROOMS, MEMBERS)
# Anything else that a function raises, even SystemExit, is its own failure.
_STOPPING = (trio.Cancelled, KeyboardInterrupt, GeneratorExit)

logger = logging.getLogger("kithmesh.reactors")


@dataclass(eq=False)
class _Watcher(Service):
    """Passes on each change that may give a reactor something to do."""

    notice: Callable[[set[Topic] | None], None]

    @reacts_to(*_TRUST_STREAMS, apps=True)
    async def _react(self, topics: set[Topic] | None) -> None:
        self.notice(topics)


class Reactors(Service):
    """The program's reactors, which are called for each event of their streams."""

    part = "reactors"

    def __init__(self, store: Store, places: Places, deliveries: Deliveries, setup: Setup) -> None:
        self._store, self._places, self._deliveries = store, places, deliveries
        self._node = setup.node
        self._reactors: dict[str, Reactor] = {}
        for each in setup.reactors:
            if type(each) is not Reactor:
                raise Invalid(
                    f"{each!r} is not a reactor: decorate it with @reactor(NAME, stream=...)"
                )
            if self._reactors.setdefault(each.name, each) is not each:
                raise Invalid(f"two reactors are called {each.name!r}: rename one")
        # By (reactor, peer): those that are due, at work, and among the latter, failing.
        self._due: dict[tuple[str, str], None] = {}
        self._working: set[tuple[str, str]] = set()
        self._retrying: dict[tuple[str, str], Retry] = {}
        self._wake = Signal()
        # Only if there are reactors, since it costs every append a little.
        self._watcher = _Watcher(self._notice) if self._reactors else None

    @property
    def idle(self) -> bool:
        """Whether no reactor has anything to do but retry."""
        return not self._due and self._working <= self._retrying.keys()

    def _notice(self, topics: set[Topic] | None) -> None:
        everything = topics is None or any(topic.stream in _TRUST_STREAMS for topic in topics)
        for each in self._reactors.values():
            changed = {topic for topic in topics or () if topic.stream == each.stream}
            # A stranger's events set nothing off, until they are accepted.
            for peer, *_ in self._places.trusted(None if everything else changed):
                if (each.name, peer) not in self._working:
                    self._due[each.name, peer] = None
        self._wake.fire()

    @background_task()
    async def run(self) -> None:
        # What was under way, if this has failed before, is due again.
        self._due |= dict.fromkeys(self._working)
        self._working.clear()
        async with trio.open_nursery() as nursery:
            while True:
                await self._wake.until(lambda: self._due)
                (name, peer), _ = self._due.popitem()
                self._working.add((name, peer))
                nursery.start_soon(self._work, self._reactors[name], peer)

    def _topic(self, each: Reactor, peer: str) -> Topic:
        return Topic(self._places.get(peer).streams.id, each.stream)

    def _cursors(self, snapshot: Snapshot, each: Reactor) -> Table:
        """By channel: an arrival number, and the stream's position then."""
        return snapshot.records("reactors").under(digest(each.name) + digest(each.stream))

    def _done(self, snapshot: Snapshot, each: Reactor) -> Table:
        """By id, since an event that was void for a while arrives again."""
        return snapshot.records("reacted").under(digest(each.name)[:16])

    def _next(self, each: Reactor, peer: str) -> tuple[Step, StreamEvent | None] | None:
        """The next arrival of a live event; or else the last one to pass over, if any."""
        topic, passed = self._topic(each, peer), None
        with self._store.read() as snapshot:
            cursor = self._cursors(snapshot, each).get(topic.channel) or b""
            for step in snapshot.timeline.streams.steps(topic, int.from_bytes(cursor[:8])):
                event = snapshot.timeline.get(step.id)
                is_due = step.change is Change.CAME and not self._done(snapshot, each).get(step.id)
                if event and not event.erased and is_due:
                    if not self._places.heeds(event) and is_room(event.channel):
                        passed = step, None
                        continue
                    (message,) = self._deliveries.present(snapshot, [event])
                    return step, StreamEvent(**dict(message), peer=peer)
                passed = step, None
        return passed

    async def _work(self, each: Reactor, peer: str) -> None:
        key, topic, engine = (each.name, peer), self._topic(each, peer), self._store.engine
        while True:
            # So that the function finds its event in every projection of the stream.
            await engine.stepped.until(lambda: engine.is_level(topic))
            if not self._places.trusted({topic}) or not (due := self._next(each, peer)):
                break
            step, event = due
            try:
                if event:
                    await each.function(event, self._node)
                await self._finish(each, peer, step, has_run=event is not None)
            except BaseException as error:
                if BaseExceptionGroup("", [error]).subgroup(_STOPPING):
                    raise
                await self._back_off(key, step, error)
            else:
                self._retrying.pop(key, None)
        self._retrying.pop(key, None)
        self._working.remove(key)

    async def _finish(self, each: Reactor, peer: str, step: Step, *, has_run: bool) -> None:
        channel, cursor = self._topic(each, peer).channel, u64(step.number) + u64(step.position)

        def note(snapshot: Snapshot) -> None:
            self._cursors(snapshot, each).put(channel, cursor)
            if has_run:
                self._done(snapshot, each).put(step.id, b"+")

        await self._store.engine.edit(note)
        await trio.lowlevel.checkpoint_if_cancelled()

    async def _back_off(self, key: tuple[str, str], step: Step, error: BaseException) -> None:
        before = self._retrying.get(key)
        attempts = before.attempts + 1 if before and before.event == step.id.hex() else 1
        said, trace = describe(error)
        self._retrying[key] = Retry(
            event=step.id.hex(), attempts=attempts, error=said, traceback=trace
        )
        if attempts == 1:
            what = key[0], type(error).__name__, step.id.hex()[:8]
            logger.warning("%s raised %s on event %s and will retry: see `kith reactors`", *what)

        def is_gone() -> bool:
            with self._store.read() as snapshot:
                event = snapshot.timeline.get(step.id)
            return event is None or event.erased

        with trio.move_on_after(BACKOFF.delay(attempts)):
            await self._store.engine.stepped.until(is_gone)
            del self._retrying[key]

    @operation("GET /reactors", OWNER)
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[ReactorInfo]:
        """The program's reactors, each with its lag and with any event that it is retrying."""
        items: list[ReactorInfo] = []
        with self._store.read() as snapshot:
            for name, each in sorted(self._reactors.items()):
                cursors, lag = self._cursors(snapshot, each), 0
                for topic in (Topic(p.streams.id, each.stream) for p in self._places.trusted()):
                    done = int.from_bytes((cursors.get(topic.channel) or b"")[8:])
                    lag += snapshot.timeline.streams.position(topic) - done
                retrying = [retry for key, retry in self._retrying.items() if key[0] == name]
                items.append(ReactorInfo(name=name, stream=each.stream, lag=lag, retrying=retrying))
        return page_of(items, lambda item: item.name, after, limit)


FEATURE = Feature("reactors", services=[Reactors], tag="streams")

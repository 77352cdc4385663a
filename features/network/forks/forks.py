from collections import defaultdict
from weakref import WeakSet

import trio

from ....base.errors import KithError, Malformed, Unavailable
from ....base.signal import Signal
from ....crypto import from_did, to_did
from ....store import Channel, Event, Kind, Post, Run, Snapshot, Store
from ....store.channels import CERTIFICATES, MEMBERS
from ....store.inheritance import Inheritance
from ....store.projections import Schema
from ....sync import Peer, Questions
from ....sync.branches import Offer
from ...contract import Service, Value, background_task, provides
from ...core.access import Access
from ...core.news import News
from ...core.peers import Peers
from ...core.resealing import Resealer

STREAM = "kith.forks"

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 40, 3600


class Forked(Value):
    device: str
    owner: str | None


def _device_in(event: Event) -> bytes:
    return from_did(event.body["device"])


class Forks(Service):
    def __init__(
        self, store: Store, access: Access, replicator: Peers, resealer: Resealer, news: News
    ) -> None:
        self._resealer = resealer
        self._store, self._logs, self._replicator = store, store.logs, replicator
        self._access, self._inheritance = access, Inheritance(store)
        # The last leaf that a holder was asked for, and which device this was then.
        self._asked: dict[tuple[bytes, Run], tuple[bytes, bytes]] = {}
        # Connections that failed to give what they stated. They are asked again later.
        self._mute, self._muted = WeakSet[Questions](), Signal()
        self._stops = dict(store.logs.stops)
        self._teller = store.react(self._tell)
        self._collector = store.react(self._collect, MEMBERS, CERTIFICATES)
        store.logs.listeners.append(self._look_for_stops)
        store.engine.projections.append(Schema(STREAM, (Kind.SELF,), _device_in))
        news.describers[STREAM] = self._describe

    @background_task()
    async def run(self) -> None:
        """A peer that could not give its copy may have healed it since."""
        delay = _FIRST_RETRY_SECONDS
        while True:
            await self._muted.until(lambda: self._mute)
            await trio.sleep(delay)
            delay = min(2 * delay, _LAST_RETRY_SECONDS)
            self._mute.clear()
            self._collector.notify(None)

    def _look_for_stops(self, _: set[Run]) -> None:
        if self._logs.stops != self._stops:
            self._stops = dict(self._logs.stops)
            self._teller.notify(None)
            self._resealer.review.wake()

    @provides(Access.on_statement)
    def _heard_of(self, peer: Peer, run: Run) -> None:
        is_ours = run.log == self._logs.own or run.log in self._store.former
        if is_ours and (self._logs.stops.get(run.log) or self._access.may_hold_ours(peer, run)):
            self._collector.notify(None)

    async def _tell(self, _: object) -> None:
        """Once for each log. If it is the own one, this write is what makes a new device key."""
        own = Channel.own(self._store.me)
        for log in sorted(self._logs.stops):
            body = {"device": to_did(log)}
            await self._store.write(
                Post(own, STREAM, "fork", body, idempotency_key=STREAM + log.hex())
            )
        self._collector.notify(None)

    def _describe(self, snapshot: Snapshot, _: object, event: Event) -> tuple[str, Value] | None:
        device = _device_in(event)
        return "fork", Forked(device=to_did(device), owner=snapshot.directory.author(device))

    async def _collect(self, _: object) -> None:
        """Each peer beside the others, so that one who does not answer holds nobody up."""
        forked, offers = self._inheritance.logs(), defaultdict[Peer, list[Offer]](list)
        for log in forked:
            for run in sorted(self._logs.runs_of(log)):
                await self._inheritance.take_own(run)
        for log in (self._logs.own, *self._store.former):
            for offer in self._replicator.offers(log):
                offers[offer.questions.peer].append(offer)
        failures: list[KithError] = []
        async with trio.open_nursery() as nursery:
            for theirs in offers.values():
                nursery.start_soon(self._collect_from, theirs, forked, failures)
        if failures:
            raise failures[0]

    async def _collect_from(
        self, offers: list[Offer], forked: list[bytes], failures: list[KithError]
    ) -> None:
        """In the order of channels, so that revocations and acts come before what they govern."""
        if (questions := offers[0].questions) in self._mute:
            return
        try:
            for offer in sorted(offers, key=lambda offer: offer.run):
                run, stated = offer.run, offer.holdings
                if run.log not in forked:
                    await self._reclaim(offer)
                elif not self._inheritance.is_held(run, stated):
                    holder = questions.peer.device
                    await self._inheritance.take(run, stated.leaf, holder, offer.entries())
        except (Malformed, Unavailable):
            self._mute.add(questions)
            self._muted.fire()
        except KithError as error:
            failures.append(error)

    async def _reclaim(self, offer: Offer) -> None:
        """One who seems to be no member may hold more of our own log, and their seat with it.

        Their last entry is always asked for, so that a false statement learns nothing.
        """
        run, peer, logs = offer.run, offer.questions.peer, self._logs
        asking = offer.holdings.leaf, logs.own
        is_asked = self._asked.get((peer.device, run)) == asking
        if is_asked or not self._access.may_hold_ours(peer, run):
            return
        async for _ in offer.batches(last := offer.holdings.next - 1):
            pass
        async for verified in offer.batches(min(last, logs.head(run).count)):
            if logs.is_closed(run.log):
                break
            await logs.accept(verified)
        self._asked[peer.device, run] = asking

"""Telling the owner of forks, and mending those of this home's own logs."""

from collections import defaultdict
from itertools import count
from weakref import WeakSet

import trio

from ...base.errors import KithError, Malformed, Unavailable
from ...base.signal import Signal
from ...crypto import from_did, to_did
from ...store import Channel, Event, Kind, Run, Snapshot, Store, Topic
from ...store.channels import CERTIFICATES, MEMBERS, chat_of, room_of
from ...store.inheritance import Inheritance
from ...sync import Peer, Questions
from ...sync.branches import Offer
from ..contract import (
    Address,
    Backoff,
    Feature,
    Service,
    Stream,
    Value,
    background_task,
    on_append,
    provides,
    reacts_to,
)
from ..core.access import Access
from ..core.news import News
from ..core.peers import Peers
from ..core.resealing import Resealer

_RETRY = Backoff(40, 3600)


class ForkFound(Value):
    """A device's log has two histories, and is stopped."""

    device: Address


class Forked(Value):
    """The notice of a fork, with the device's owner if that is known."""

    device: str
    owner: str | None


FORKS = Stream("kith.forks", (Kind.SELF,), {"fork": ForkFound})


class Forks(Service):
    """Notes each fork, and fetches from peers what this home wrote and no longer holds."""

    def __init__(self, store: Store, access: Access, peers: Peers, resealer: Resealer) -> None:
        self._store, self._logs, self._peers = store, store.logs, peers
        self._access, self._resealer, self._inheritance = access, resealer, Inheritance(store)
        # The last leaf that a holder was asked for, and which device this was then.
        self._asked: dict[tuple[bytes, Run], tuple[bytes, bytes]] = {}
        # Connections that failed to give what they stated. They are asked again later.
        self._mute, self._muted = WeakSet[Questions](), Signal()
        self._stops = dict(store.logs.stops)

    @background_task()
    async def run(self) -> None:
        """A peer that could not give its copy may have healed it since."""
        for failures in count(1):
            await self._muted.until(lambda: self._mute)
            await trio.sleep(_RETRY.delay(failures))
            self._mute.clear()
            self._collect.wake()

    @on_append()
    def _look_for_stops(self, _: set[Run]) -> None:
        if self._logs.stops != self._stops:
            self._stops = dict(self._logs.stops)
            self._tell.wake()
            self._resealer.review.wake()

    @provides(Access.on_statement)
    def _heard_of(self, peer: Peer, run: Run) -> None:
        is_ours = run.log == self._logs.own or run.log in self._store.former
        if is_ours and self._logs.stops.get(run.log):
            self._collect.wake()
        elif is_ours and self._access.may_hold_ours(peer, run):
            self._collect.notify({Topic(room_of(run.channel), MEMBERS)})

    @reacts_to()
    async def _tell(self, _: object) -> None:
        """Note each stopped log once. If it is this device's, that write makes a new device key."""
        own = Channel.own(self._store.me)
        for log in sorted(self._logs.stops):
            post = FORKS.post(own, ForkFound(device=to_did(log)))
            await self._store.write(post._replace(idempotency_key=FORKS.name + log.hex()))
        self._collect.wake()

    @provides(News.describe, FORKS.name)
    def _describe(self, snapshot: Snapshot, _: object, event: Event) -> tuple[str, Value] | None:
        device = FORKS.decode(event).device
        return "fork", Forked(device=device, owner=snapshot.directory.author(from_did(device)))

    @reacts_to(MEMBERS, CERTIFICATES)
    async def _collect(self, topics: set[Topic] | None) -> None:
        """Ask all peers at once, so that one who does not answer holds nobody up."""
        forked, offers = self._inheritance.logs(), defaultdict[Peer, list[Offer]](list)
        channels = None
        if topics and not forked and all(stream == MEMBERS for _, stream in topics):
            channels = {channel for room, _ in topics for channel in (room, chat_of(room))}
        for log in forked:
            for run in sorted(self._logs.runs_of(log)):
                await self._inheritance.take_own(run)
        for log in (self._logs.own, *self._store.former):
            for offer in self._peers.offers(log, channels):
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
        """Fetch by channel, so that revocations and acts come before what they govern."""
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
        """Fetch our own log from a seeming non-member, since it may hold what admitted them.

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


FEATURE = Feature("forks", events=[FORKS], services=[Forks])

"""What the commands of publishing share: the views, the owner's channels, and who is a friend."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import partial

import trio

from ...store import Channel, Erasure, Event, Snapshot, Store, Topic
from ...store.channels import FOR_FRIENDS, KEYS
from ...store.resealing import Resealing
from ..contacts import Contacts, People
from ..policy import Action, allows
from . import order
from .events import Cards, Texts
from .follows import Follows
from .remarks import Relays, Remarks
from .shelf import Shelf


def _friends_among(people: People) -> list[str]:
    return [peer for peer, record in people.records.items() if allows(record, Action.FRIENDS)]


class Press:
    def __init__(self, store: Store, contacts: Contacts, follows: Follows) -> None:
        self.store, self.contacts, self.follows = store, contacts, follows
        # Held from reading the views until what follows from them is written.
        self.editing = trio.Lock()
        store.engine.projections += [Cards(), Texts(), Remarks(), Relays()]
        store.engine.recorders.append(partial(order.record, store))
        store.friends = self._friends_in
        contacts.listeners.append(self._reseal)

    def _friends_in(self, snapshot: Snapshot) -> list[str]:
        """By this very snapshot, in which a key's basis is checked too."""
        return self._friends(snapshot, People(snapshot, self.store.me, set()))

    def _friends(self, snapshot: Snapshot, people: People) -> list[str]:
        """A restored home's book may still have some whom its original has dropped."""
        store, friends = self.store, _friends_among(people)
        others = [each for each in store.former if each not in store.replaced]
        dropped = Resealing(snapshot, store.logs, store.me, ()).dropped_by(others, friends)
        return [each for each in friends if each not in dropped]

    def _reseal(self) -> None:
        ids = (Channel.published(kind, self.store.me).id for kind in FOR_FRIENDS)
        self.store.resealer.notify({Topic(id, KEYS) for id in ids if self.store.logs.runs_in(id)})

    @property
    def now(self) -> int:
        """In Unix milliseconds."""
        return max(0, self.store.now_ns() // 1_000_000)

    @contextmanager
    def shelf(self) -> Generator[Shelf]:
        people = self.contacts.people
        with self.store.read() as snapshot:
            yield Shelf(snapshot, people, self.follows, self.now)

    def channel(self, id: bytes) -> Channel:
        """One in which the owner publishes, to write to now."""
        people = self.contacts.people
        with self.store.read() as snapshot:
            friends = self._friends(snapshot, people) if id[0] in FOR_FRIENDS else ()
        return Channel.published(id[0], self.store.me, friends)

    def erasures(self, events: Sequence[Event]) -> list[Erasure]:
        channels = {id: self.channel(id) for id in {each.channel for each in events}}
        return [Erasure(channels[event.channel], event) for event in events]

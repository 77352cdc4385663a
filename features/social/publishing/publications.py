"""What the commands of publishing share: the views, the owner's channels, and who is a friend."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import partial

import trio

from ....store import Channel, Erasure, Event, Store
from ....store.channels import FOR_FRIENDS
from ...contract import Service
from ...core.contacts import Contacts
from ...core.resealing import Resealer
from . import order
from .events import Cards, Texts
from .follows import Follows
from .remarks import Relays, Remarks
from .shelf import Shelf


class Publications(Service):
    def __init__(
        self, store: Store, contacts: Contacts, follows: Follows, resealer: Resealer
    ) -> None:
        self._resealer = resealer
        self.store, self.contacts, self.follows = store, contacts, follows
        # Held from reading the views until what follows from them is written.
        self.editing = trio.Lock()
        store.engine.projections += [Cards(), Texts(), Remarks(), Relays()]
        store.engine.recorders.append(partial(order.record, store))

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
            friends = self._resealer.friends(snapshot, people) if id[0] in FOR_FRIENDS else ()
        return Channel.published(id[0], self.store.me, friends)

    def erasures(self, events: Sequence[Event]) -> list[Erasure]:
        channels = {id: self.channel(id) for id in {each.channel for each in events}}
        return [Erasure(channels[event.channel], event) for event in events]

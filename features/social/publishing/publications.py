"""What the services of publishing share: the views, the owner's channels, and one lock."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

import trio

from ....store import Channel, Erasure, Event, Post, Snapshot, Store
from ....store.channels import FOR_FRIENDS, Newcomers
from ...contract import Service, recorder
from ...core.contacts import Contacts
from ...core.resealing import Resealer
from . import order
from .events import CARDS, Retraction, Site
from .follows import Follows
from .views import PostViews


class Publications(Service):
    """Opens the views of posts, and addresses events to the channels where the owner publishes."""

    def __init__(
        self, store: Store, contacts: Contacts, follows: Follows, resealer: Resealer
    ) -> None:
        self._store, self._contacts = store, contacts
        self._follows, self._resealer = follows, resealer
        self.own_sites = Site.both(store.me)
        # Held from reading the views until what follows from them is written.
        self.editing = trio.Lock()

    @recorder("posts")
    def _record(self, snapshot: Snapshot, arrived: Sequence[Newcomers]) -> None:
        if any(new.topic.stream == CARDS.name for new in arrived):
            order.record(snapshot, arrived, self.now)

    @property
    def now(self) -> int:
        """In Unix milliseconds."""
        return max(0, self._store.now_ns() // 1_000_000)

    @property
    def is_revoked(self) -> bool:
        """Whether this device is revoked, and so must write nothing of its own accord."""
        return self._contacts.is_this_device_revoked

    def views_in(self, snapshot: Snapshot) -> PostViews:
        return PostViews(snapshot, self._contacts.people, self._follows, self.now)

    @contextmanager
    def read(self) -> Generator[PostViews]:
        people = self._contacts.people
        with self._store.read() as snapshot:
            yield PostViews(snapshot, people, self._follows, self.now)

    def channel(self, id: bytes) -> Channel:
        """A channel in which the owner publishes, with those who may read it now."""
        people = self._contacts.people
        with self._store.read() as snapshot:
            friends = self._resealer.friends(snapshot, people) if id[0] in FOR_FRIENDS else ()
        return Channel.published(id[0], self._store.me, friends)

    def retraction(self, site: Site, id: bytes) -> Post:
        """The event that withdraws a post of the owner's, or takes down a comment on one."""
        return CARDS.post(self.channel(site.cards), Retraction())._replace(reply_to=id)

    def erasures(self, events: Sequence[Event]) -> list[Erasure]:
        channels = {id: self.channel(id) for id in {each.channel for each in events}}
        return [Erasure(channels[event.channel], event) for event in events]

"""Telling direct contacts one's status and capabilities, and reading theirs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import trio
from pydantic import ValidationError

from ....base.errors import Invalid
from ....store import Channel, Event, Kind, Post, Projection, Snapshot, Store, View
from ...contract import (
    AGENT,
    OWNER,
    Feature,
    Json,
    Service,
    Table,
    Words,
    multiport,
    on_change,
    operation,
    reacts_to,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core.contacts import CONTACTS, GREETINGS, Contacts, fold
from ...core.delivery import CHAT_STREAM, PRESENCE
from ...core.peers import Peers
from .values import MAX_STATUS, Availability, Capability, Discovered, Present

# The most capabilities that the owner may list, which leaves as many for tools and agents.
_MAX_OWN = 256
# An event's id, by its author.
_NEWEST = Table("newest", bytes)


class Statuses(Projection):
    """The id of each author's newest presence."""

    name = "presence"
    stream = CHAT_STREAM
    kinds = (Kind.SELF, Kind.DIRECT)
    version = 3
    is_partitioned = True

    def partition_of(self, event: Event) -> bytes | None:
        """All in one, so that a late or erased chat message replays none of them."""
        return b"" if event.type == PRESENCE and not event.erased else None

    def apply(self, event: Event, view: View) -> None:
        Availability.model_validate(event.body)
        _NEWEST(view)[event.author] = event.id


class _KeyChanged(Exception):
    """Raised to drop a write that was decided on under a key that has since been retired."""


class Presence(Service):
    """What direct contacts say of their status and capabilities, and what they are told."""

    part = "presence"

    def __init__(self, store: Store, contacts: Contacts, peers: Peers) -> None:
        self._store, self._contacts, self._peers, self._me = store, contacts, peers, store.me
        self._telling = trio.Lock()

    @multiport
    def offered_to(self, peer: str, /) -> Iterable[Capability]:
        """The tools and agents to tell a contact of. Call `review` when they change."""
        raise NotImplementedError

    @on_change(CONTACTS, GREETINGS)
    def review(self, _topics: object = None) -> None:
        """Have each contact told whatever has changed."""
        self._tell.wake()

    def _direct(self) -> Sequence[str]:
        return [peer for peer in self._contacts.people.direct() if peer != self._me]

    def _told(self) -> Sequence[str]:
        asleep = self._contacts.asleep()
        return [peer for peer in self._direct() if peer not in asleep]

    def _newest(self, snapshot: Snapshot, peer: str, author: str) -> Event | None:
        id = _NEWEST(snapshot.view(Statuses, Channel.between(self._me, peer).id)).get(author)
        return snapshot.timeline.get(id) if id else None

    def _said(self, snapshot: Snapshot, peer: str, author: str) -> Availability | None:
        event = self._newest(snapshot, peer, author)
        return event and Availability.model_validate(event.body)

    def _offered_to(self, peer: str) -> Sequence[Capability]:
        return [each for some in self.offered_to(peer) for each in some]

    def _post(self, peer: str, own: Availability) -> Post:
        offered = () if peer == self._me else self._offered_to(peer)
        body = {"status": own.status, "capabilities": [*own.capabilities, *map(dict, offered)]}
        return Post(Channel.between(self._me, peer), CHAT_STREAM, PRESENCE, body, erasable=True)

    def capabilities(self, snapshot: Snapshot, peer: str) -> Sequence[Capability]:
        """The tools and agents that a peer has for us."""
        if peer == self._me:
            return self._offered_to(peer)
        return _offers_in(self._said(snapshot, peer, peer))

    @operation("PUT /presence", OWNER, id="set_presence", body="NewPresence")
    async def set(self, status: str, capabilities: Sequence[Json] = ()) -> Availability:
        """Tell your status to every direct contact, now and to come. Nobody else sees it."""
        if not 0 < len(status) <= MAX_STATUS or len(capabilities) > _MAX_OWN:
            raise Invalid(
                f"a status is 1 to {MAX_STATUS} characters, with at most {_MAX_OWN} capabilities"
            )
        value = Availability(status=status, capabilities=list(capabilities))
        async with self._telling:
            await self._store.write(*(self._post(p, value) for p in (self._me, *self._told())))
        return value

    def _is_bystander(self, offered: Iterable[Capability]) -> bool:
        """A backup that is being tried must not announce what was offered when it was made."""
        store = self._store
        return bool(store.takeovers.standing_by) and not any(
            each.device and store.is_here(each.device) for each in offered
        )

    @reacts_to()
    async def _tell(self, _: object) -> None:
        async with self._telling:
            with self._store.read() as snapshot:
                own, posts = self._said(snapshot, self._me, self._me), list[Post]()
                said = own or Availability(status="available")
                for peer in self._told():
                    told = self._said(snapshot, peer, self._me)
                    offered = [*_offers_in(said), *self._offered_to(peer)]
                    is_stale = _offers_in(told) != offered and not self._is_bystander(offered)
                    if (own and not told) or is_stale:
                        posts.append(self._post(peer, said))
            key = self._store.logs.own

            def check() -> None:
                # A copy that has just had to take a new key is a bystander from now on.
                if self._store.logs.own != key:
                    raise _KeyChanged

            try:
                await self._store.write(*posts, check=check)
            except _KeyChanged:
                self._tell.wake()

    @operation("GET /discover", OWNER | AGENT, id="discover", tag="tasks")
    def discover(
        self, query: Words = "", *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Discovered]:
        """The tools, agents and other capabilities of direct contacts that have every word."""
        return self.discover_among(self._direct(), query, after, limit)

    def discover_among(
        self, peers: Iterable[str], query: str, after: str | None, limit: int
    ) -> Page[Discovered]:
        words, online, found = fold(query).split(), self._peers.online(), dict[str, Discovered]()
        with self._store.read() as snapshot:
            for peer in peers:
                said, alias = self._said(snapshot, peer, peer), self._contacts.people.alias(peer)
                for number, each in enumerate(map(_understood, said.capabilities if said else ())):
                    if each and all(w in fold(f"{each.name} {each.description}") for w in words):
                        found[f"{peer}/{number}"] = Discovered(
                            **dict(each), peer=peer, alias=alias, online=peer in online
                        )
        page = page_of([*found], str, after, limit)
        return Page(items=[found[name] for name in page.items], next=page.next)

    @operation("GET /presence", OWNER, id="list_presence")
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Present]:
        """Which direct contacts are connected, and what each last said of their status."""
        page, online = page_of(self._direct(), str, after, limit), self._peers.online()
        items: list[Present] = []
        with self._store.read() as snapshot:
            for peer in page.items:
                event = self._newest(snapshot, peer, peer)
                said = Availability.model_validate(event.body) if event else None
                present = Present(
                    address=peer,
                    alias=self._contacts.people.alias(peer),
                    online=peer in online,
                    status=said.status if said else None,
                    capabilities=said.capabilities if said else [],
                    since=event.time if event else None,
                )
                items.append(present)
        return Page(items=items, next=page.next)


def _understood(capability: object) -> Capability | None:
    with suppress(ValidationError):
        if isinstance(capability, str):
            return Capability(name=capability)
        return Capability.model_validate(capability)
    return None


def _offers_in(said: Availability | None) -> list[Capability]:
    return [c for c in map(_understood, said.capabilities if said else ()) if c and c.device]


FEATURE = Feature("presence", projections=[Statuses], services=[Presence], tag="contacts")

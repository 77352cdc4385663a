from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from pydantic import Field, ValidationError

from ...base.errors import Invalid
from ...store import Channel, Event, Kind, Post, Projection, Snapshot, Store, View
from ..contacts import CONTACTS, Contacts
from ..messages import PRESENCE, STREAM
from ..pages import DEFAULT_LIMIT, Page, Value, page_of


class Availability(Value):
    status: str = Field(min_length=1, max_length=200)
    capabilities: list[Any] = Field(default_factory=list[Any], max_length=256)


class Present(Value):
    address: str
    alias: str | None
    online: bool
    status: str | None
    capabilities: list[Any]
    since: datetime | None


class Statuses(Projection):
    """The id of each author's newest presence."""

    name = "presence"
    stream = STREAM
    kinds = (Kind.SELF, Kind.DIRECT)

    def fold(self, events: Sequence[Event], view: View) -> list[Event]:
        return [event for event in events if event.type == PRESENCE and not event.erased]

    def apply(self, event: Event, view: View) -> None:
        Availability.model_validate(event.body)
        view.put(event.author.encode(), event.id)


class Presence:
    def __init__(self, store: Store, contacts: Contacts, online: Callable[[], set[str]]) -> None:
        self._store, self._contacts, self._online, self._me = store, contacts, online, store.me
        store.engine.projections.append(Statuses())
        store.react(self._tell_newcomers, CONTACTS)

    def _direct(self) -> Sequence[str]:
        return [peer for peer in self._contacts.people.direct() if peer != self._me]

    def _newest(self, snapshot: Snapshot, peer: str, author: str) -> Event | None:
        id = snapshot.view(Statuses, Channel.between(self._me, peer).id).get(author.encode())
        return snapshot.timeline.get(id) if id else None

    def _post(self, peer: str, body: object) -> Post:
        return Post(Channel.between(self._me, peer), STREAM, PRESENCE, body, erasable=True)

    async def set(self, status: str, capabilities: Sequence[Any] = ()) -> Availability:
        """Tell every direct contact, now and to come. Nobody else sees it."""
        try:
            value = Availability(status=status, capabilities=list(capabilities))
        except ValidationError:
            raise Invalid(
                "a status is 1 to 200 characters, with at most 256 capabilities"
            ) from None
        peers = [self._me, *self._direct()]
        await self._store.write(*(self._post(peer, value.model_dump()) for peer in peers))
        return value

    async def _tell_newcomers(self, _: object) -> None:
        with self._store.read() as snapshot:
            own = self._newest(snapshot, self._me, self._me)
            posts = [
                self._post(peer, own.body)
                for peer in self._direct()
                if own and not self._newest(snapshot, peer, self._me)
            ]
        await self._store.write(*posts)

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Present]:
        page, online = page_of(self._direct(), str, after, limit), self._online()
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

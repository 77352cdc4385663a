"""Lines of talk in the self channel, which can be erased."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from nacl.exceptions import CryptoError
from pydantic import TypeAdapter

from ....base.errors import NotFound
from ....store import Channel, Event, Post, Store, Topic
from ....store.channels import WORDS, Erasure
from ...contract import Page, find, paged, place_cursor
from .values import Line

_BODY = TypeAdapter(tuple[str, str])


def body_of(event: Event) -> tuple[str, str]:
    """Who said it, and what."""
    return _BODY.validate_python(event.body)


class Lines:
    def __init__(self, store: Store, name: str, read: Callable[[str], str] = str) -> None:
        self._store, self._channel, self._read = store, Channel.own(store.me), read
        self.topic = Topic(self._channel.id, f"{WORDS}{name}")

    def _line(self, event: Event) -> Line:
        by, text = body_of(event)
        return Line(id=event.id.hex(), by=by, text=self._read(text), sent_at=event.time)

    def _readable(self, events: Iterator[Event]) -> Iterator[tuple[str, Line]]:
        """One that is erased, malformed, or sealed under another key is passed over."""
        for event in events:
            with suppress(ValueError, CryptoError):
                yield event.place.hex(), self._line(event)

    async def add(self, by: str, text: str, key: str | None = None) -> Line:
        key = key and f"{by} {key}"
        post = Post(self._channel, self.topic.stream, "line", [by, text], None, True, key)
        (event,) = await self._store.write(post)
        return (
            self._line(event)
            if not event.erased
            else Line(id=event.id.hex(), by=by, text="", sent_at=event.time)
        )

    def page(self, after: str | None, limit: int, *, reverse: bool = True) -> Page[Line]:
        with self._store.read() as snapshot:
            events = snapshot.timeline.scan(self.topic, place_cursor(after), reverse=reverse)
            items, cursor = paged(self._readable(events), limit, lambda line: len(line.text))
        return Page(items=items, next=cursor)

    async def erase(self, id: str, by: str | None) -> Line:
        with self._store.read() as snapshot:
            event = find(snapshot, id, lambda each: each.topic == self.topic and not each.erased)
        if not event or by not in (None, event.body[0]):
            raise NotFound("you have written no such line")
        await self._store.write(Erasure(self._channel, event))
        return self._line(event)

    def erasures(self) -> Iterator[Erasure]:
        with self._store.read() as snapshot:
            events = [*snapshot.timeline.scan(self.topic)]
        return (Erasure(self._channel, each) for each in events if not each.erased)

"""The erasable messages of the family's chat and of threads, kept in the self channel."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from nacl.exceptions import CryptoError

from ....base.errors import NotFound
from ....store import Channel, Event, Kind, Store, Topic
from ....store.channels import Erasure
from ...contract import Stream, find
from ...contract.pages import Page, paged, place_cursor
from .values import Line


class StoredLine(NamedTuple):
    """A line as it is stored."""

    by: str
    text: str


def stream_of_lines(name: str) -> Stream[StoredLine]:
    return Stream(name, [Kind.SELF], {"line": StoredLine})


class Lines:
    """The lines of one conversation. `read` turns a stored text into the one that is shown."""

    def __init__(
        self, store: Store, stream: Stream[StoredLine], read: Callable[[str], str] = str
    ) -> None:
        self._store, self._stream, self._read = store, stream, read
        self._channel = Channel.own(store.me)
        self._topic = Topic(self._channel.id, stream.name)

    def _line(self, event: Event) -> Line:
        by, text = self._stream.decode(event)
        return Line(id=event.id.hex(), by=by, text=self._read(text), sent_at=event.time)

    def _readable(self, events: Iterator[Event]) -> Iterator[tuple[str, Line]]:
        """A line that is erased, malformed, or sealed under another key is passed over."""
        for event in events:
            with suppress(KeyError, ValueError, CryptoError):
                yield event.place.hex(), self._line(event)

    async def add(self, by: str, text: str, key: str | None = None) -> Line:
        """A retry of a line that has been erased since gives it with no text."""
        post = self._stream.post(self._channel, StoredLine(by, text))
        post = post._replace(erasable=True, idempotency_key=key and f"{by} {key}")
        (event,) = await self._store.write(post)
        if event.erased:
            return Line(id=event.id.hex(), by=by, text="", sent_at=event.time)
        return self._line(event)

    def page(self, after: str | None, limit: int, *, reverse: bool = True) -> Page[Line]:
        with self._store.read() as snapshot:
            events = snapshot.timeline.scan(self._topic, place_cursor(after), reverse=reverse)
            items, cursor = paged(self._readable(events), limit, lambda line: len(line.text))
        return Page(items=items, next=cursor)

    async def erase(self, id: str, by: str | None) -> Line:
        """With `by`, only if that person wrote it."""
        with self._store.read() as snapshot:
            event = find(snapshot, id, lambda each: each.topic == self._topic and not each.erased)
        if not event or by not in (None, self._stream.decode(event).by):
            raise NotFound("you have written no such line")
        await self._store.write(Erasure(self._channel, event))
        return self._line(event)

    def erasures(self) -> Iterator[Erasure]:
        with self._store.read() as snapshot:
            events = [*snapshot.timeline.scan(self._topic)]
        return (Erasure(self._channel, each) for each in events if not each.erased)

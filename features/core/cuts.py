"""Telling the one who cut a writer off how much of their writing has turned out to be void."""

from collections.abc import Callable

import trio

from ...crypto import to_did
from ...store import Event, Post, Snapshot, Store
from ...store.channels import DOCUMENT, KEYS, RESERVED, VOID, WORDS
from ...store.void import VoidEntry
from ..contract import Address, DeviceRegister, Service, Value, provides, reacts_to
from .news import News

# Pausing this long after each telling turns a burst into a few.
_PAUSE_SECONDS = 0.05


def is_writing(entry: VoidEntry) -> bool:
    """Whether it is a message, an event or an edit that is not erased, and not the node's own."""
    is_words = entry.stream.startswith((WORDS, DOCUMENT)) or not entry.stream.startswith(RESERVED)
    return is_words and not entry.erased and (entry.stream, entry.type) != ("", "ack")


class Cut(Value):
    """The news that writing has come which is past a cut."""

    room: str | None  # None for a revoked device
    writer: Address  # a member's address, or the device's
    void: int  # messages, events and edits


class Watch(Cut):
    """A cut that one device looks after. Each rise of its count is news on all of the owner's."""

    device: str


def _stream_of(watcher: "CutWatcher") -> str:
    return watcher.stream


class CutWatcher(Service):
    """Keeps the counts of the cuts that this device has drawn. `count` gives one as it is now."""

    def __init__(self, store: Store, stream: str, count: Callable[[Cut], int]) -> None:
        self._store, self.stream, self._count = store, stream, count
        self._watches = DeviceRegister(store, stream, Watch)

    def watching(self, room: str | None, writer: str) -> Post:
        """What to write with a cut, so that its count is kept from then on."""
        watch = Watch(room=room, writer=writer, void=0, device=to_did(self._store.logs.own))
        return self._watches.post(f"{room or ''}{writer}", watch)

    @reacts_to(VOID, KEYS, _stream_of)
    async def _tell(self, _: object) -> None:
        here = to_did(self._store.logs.own)
        due = [
            self._watches.post(name, watch.model_copy(update={"void": count}))
            for name, watch in self._watches.all.items()
            if watch.device == here and (count := self._count(watch)) != watch.void
        ]
        if due:
            await self._store.write(*due)
            await trio.sleep(_PAUSE_SECONDS)

    @provides(News.describe, _stream_of)
    def _describe(self, _: Snapshot, __: object, event: Event) -> tuple[str, Value] | None:
        cut = Cut.model_validate(event.body[1])
        return ("cut", cut) if cut.void and event.author == self._store.me else None

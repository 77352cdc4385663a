"""The log's record of what was indexed, by which moves are recognised after the index is lost."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ....store import Channel, Event, Kind, Post, Store, Topic, View
from ...contract import Stream, TypedProjection
from ...contract.pages import Page, bad_cursor, number_cursor, paged, place_cursor
from .values import VaultChange

_CHANGES_PER_EVENT = 100


class Indexed(NamedTuple):
    """Files that a scan found changed: each path with its new digest, or None if it went."""

    vault: str
    changes: list[tuple[str, str | None]]


INDEXED = Stream("kith.vault.indexed", [Kind.SELF], {"indexed": Indexed})


class Manifest(TypedProjection):
    """Each file's digest when it was last indexed."""

    name = INDEXED.name
    events = INDEXED
    version = 2

    def update(self, event: Event, body: Indexed, view: View) -> None:
        # Raw rows, since a first scan writes one for each file, and every change reads them all.
        for path, digest in body.changes:
            key = body.vault.encode() + hashlib.sha256(path.encode()).digest()[:16]
            if digest is None:
                view.delete(key)
            else:
                view.put(key, f"{digest} {path}".encode())


def manifest(store: Store, vault: str) -> dict[str, str]:
    """The digests that the log has for a vault's files, by path."""
    with store.read() as snapshot:
        rows = snapshot.view(Manifest, Channel.own(store.me).id).under(vault.encode()).scan()
        pairs = (row.decode().partition(" ") for _, row in rows)
        return {path: digest for digest, _, path in pairs}


def posts(store: Store, vault: str, changes: Mapping[str, str | None]) -> Iterator[Post]:
    own, listed = Channel.own(store.me), sorted(changes.items())
    for start in range(0, len(listed), _CHANGES_PER_EVENT):
        yield INDEXED.post(own, Indexed(vault, listed[start : start + _CHANGES_PER_EVENT]))


def page(store: Store, vault: str, after: str | None, limit: int) -> Page[VaultChange]:
    """Newest first. A cursor is the place of the event before, and the changes to skip."""
    start, _, skipped = (after or "-0").partition("-")
    if after and not skipped:
        raise bad_cursor()

    def rows(events: Iterator[Event]) -> Iterator[tuple[str, VaultChange]]:
        before, skip = start, number_cursor(skipped)
        for event in events:
            body = INDEXED.decode(event)
            changes = body.changes[skip:] if body.vault == vault else []
            for count, (path, digest) in enumerate(changes, skip + 1):
                yield f"{before}-{count}", VaultChange(path=path, digest=digest, at=event.time)
            before, skip = event.place.hex(), 0

    with store.read() as snapshot:
        topic, place = Topic(Channel.own(store.me).id, INDEXED.name), place_cursor(start or None)
        items, cursor = paged(rows(snapshot.scan(topic, place, reverse=True)), limit)
    return Page(items=items, next=cursor)

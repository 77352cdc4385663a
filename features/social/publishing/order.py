"""All authors' posts in one order, which no peer's clock can hijack.

A post's time is the one that it claims, or when its first card came here if that is earlier. It is
recorded once, so neither a date in the future nor an edit brings a post back to the top.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ....base.errors import KithError
from ....crypto import from_did, to_did
from ....store import Snapshot
from ....store.channels import Newcomers
from ....store.database import u64
from ...contract.pages import bad_cursor
from .events import CARDS, RevisionCard, Site, post_id
from .values import LISTINGS

# The rows cannot be made again from the logs, so their layout must not change.
_RECORDS = "posts"
EVERYTHING, BAZAAR, _BY_AUTHOR, _BY_ID = b"*", b"b", b"a", b"i"
_KEY_BYTES = 8 + 8 + 32


@dataclass(slots=True)
class PostPosition:
    """Where a post stands in the order, and whose it is."""

    key: bytes  # the time, the card's clock and the post's id
    site: Site

    @property
    def id(self) -> bytes:
        return self.key[16:]

    @property
    def time(self) -> int:
        return int.from_bytes(self.key[:8])

    @property
    def cursor(self) -> str:
        return self.key.hex()


def by(author: str) -> bytes:
    return _BY_AUTHOR + from_did(author)


def _slot(key: bytes, row: bytes) -> PostPosition:
    return PostPosition(key, Site(to_did(row[:32]), "public" if row[32] else "friends"))


def record(snapshot: Snapshot, arrived: Sequence[Newcomers], now: int) -> None:
    """Give a slot to each post whose first card has just arrived."""
    topics = ((new.topic, new.ids) for new in arrived if new.topic.stream == CARDS.name)
    ids = [id for topic, some in topics if topic.channel[0] in CARDS.kinds for id in some]
    if not ids:
        return
    rows = snapshot.records(_RECORDS)
    for event in snapshot.timeline.many(ids):
        with suppress(ValueError, KithError):
            card = RevisionCard.model_validate(event.body)
            if rows.get(_BY_ID + (id := post_id(event.channel, card.key))) is None:
                key = u64(min(card.published_at, now)) + u64(event.clock) + id
                site = from_did(event.author) + bytes([Site.of(event).audience == "public"])
                rows.put(_BY_ID + id, key + site)
                for listing in (EVERYTHING, by(event.author), *[BAZAAR] * (card.kind in LISTINGS)):
                    rows.put(listing + key, site)


def starting(snapshot: Snapshot, prefix: bytes) -> Iterator[PostPosition]:
    rows = snapshot.records(_RECORDS).under(_BY_ID + prefix).scan()
    return (_slot(row[:_KEY_BYTES], row[_KEY_BYTES:]) for _, row in rows)


def newest(snapshot: Snapshot, listing: bytes, after: str | None = None) -> Iterator[PostPosition]:
    try:
        key = None if after is None else bytes.fromhex(after)
    except ValueError:
        raise bad_cursor() from None
    if key is not None and len(key) != _KEY_BYTES:
        raise bad_cursor()
    rows = snapshot.records(_RECORDS).under(listing).after(key, reverse=True)
    return (_slot(*row) for row in rows)

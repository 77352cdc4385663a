"""A run is what one log holds of one channel. It is the unit of storage and of replication."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ... import ext
from .checkpoint import Checkpoint

MAX_PAYLOAD = 2 << 20
UNLIMITED = 1 << 62


class Run(NamedTuple):
    """Names the entries that one device's log has in one channel."""

    log: bytes
    channel: bytes

    @property
    def key(self) -> bytes:
        return self.log + self.channel

    @classmethod
    def from_key(cls, key: bytes) -> Self:
        return cls(key[:32], key[32:64])


class Draft(NamedTuple):
    """Payloads to append to one channel."""

    channel: bytes
    payloads: Sequence[bytes]
    erasable: bool = True


class Quota(NamedTuple):
    """An amount of a run: entries, and bytes of records."""

    entries: int = UNLIMITED
    bytes: int = UNLIMITED


class Span(NamedTuple):
    """Consecutive entries of a run, still encoded as records."""

    first: int
    length: int
    start: int  # the position from which the first record's gap counts
    records: bytes

    @classmethod
    def of_row(cls, first: int, row: bytes) -> "Span":
        """As much as parses of a stored row, which is `start` and then the records."""
        start = int.from_bytes(row[:8])
        try:
            count, offset, _ = ext.measure(row, 8, start, UNLIMITED, UNLIMITED)
        except ValueError:
            return cls(first, 0, 0, b"")
        return cls(first, count, start, row[8:offset])

    def entries(self) -> list[ext.Entry]:
        return ext.unpack_entries(self.records, self.first, self.start)

    def positions(self) -> bytes:
        return ext.positions_of(self.records, self.start)

    def counted_from(self, start: int) -> "Span":
        """The same entries. A mended row's first gap may count from anywhere before it."""
        if start == self.start:
            return self
        return self._replace(start=start, records=ext.pack_entries(self.entries(), start))

    def split(self, most: int, most_bytes: int = UNLIMITED) -> tuple["Span", "Span"]:
        """As many entries as both limits allow, and the rest."""
        count, offset, start = ext.measure(self.records, 0, self.start, most, most_bytes)
        return (
            Span(self.first, count, self.start, self.records[:offset]),
            Span(self.first + count, self.length - count, start, self.records[offset:]),
        )


_HEAD = struct.Struct(">8Q32s")


@dataclass(frozen=True, slots=True)
class Head:
    """Where a held run ends, and the checkpoint under which all of it can be proved."""

    first: int  # the oldest sequence number held: 0 until a holder frees old entries
    count: int  # the next sequence number
    end: int  # the position after the last entry
    taken: int  # bytes of records ever stored, which quotas count
    lacking: int  # payloads that are absent and not known to be erased
    filled: int  # absent payloads that came later
    tail_first: int  # where the rows begin that are not yet packed
    tail_bytes: int
    leaf: bytes
    checkpoint: Checkpoint

    def encode(self) -> bytes:
        counters = self.first, self.count, self.end, self.taken, self.lacking, self.filled
        packed = _HEAD.pack(*counters, self.tail_first, self.tail_bytes, self.leaf)
        return packed + self.checkpoint.encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls(*_HEAD.unpack_from(data), checkpoint=Checkpoint.unpack(data[_HEAD.size :]))


EMPTY = Head(0, 0, 0, 0, 0, 0, 0, 0, bytes(32), Checkpoint(bytes(32), 0, bytes(32), bytes(64)))


class Holdings(NamedTuple):
    """What a holder says of a run."""

    first: int
    next: int
    leaf: bytes
    lacking: tuple[tuple[int, int], ...]  # (first, count) of stretches without payloads

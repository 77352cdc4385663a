"""Consecutive entries of a run, with the proof that ties them to a signed checkpoint."""

import struct
from dataclasses import dataclass
from typing import Self

from ... import ext
from ...base.errors import Malformed
from .checkpoint import Checkpoint
from .runs import MAX_PAYLOAD, UNLIMITED, Run, Span

MAX_ENTRIES = 4096
# Small enough that a message never waits long behind a batch, large enough to hide its overhead.
BATCH_BYTES = 256 << 10
_HEADER = struct.Struct(f">{Checkpoint.BYTES}s32sQII")


@dataclass(frozen=True, slots=True)
class Batch:
    """Entries as they travel between peers. They count for nothing until `verify` passes."""

    checkpoint: Checkpoint
    channel: bytes
    span: Span  # its `start` is 0, so the first gap is a position
    gap_hashes: bytes

    @property
    def run(self) -> Run:
        return Run(self.checkpoint.log, self.channel)

    @property
    def next(self) -> int:
        return self.span.first + self.span.length

    @property
    def size(self) -> int:
        return _HEADER.size + len(self.span.records) + len(self.gap_hashes)

    @property
    def weight(self) -> int:
        """Verifying keeps hashes per entry, which for tiny entries outweigh the batch itself."""
        return self.size + 64 * self.span.length

    def withholds(self, held: int) -> bool:
        """Whether an entry after the first `held` of the run is permanent, yet has no payload."""
        absent = ext.absent_in(self.span.records)
        return any(not erasable and self.span.first + index >= held for index, erasable in absent)

    def encode(self) -> bytes:
        first, count, _, records = self.span
        header = _HEADER.pack(self.checkpoint.encode(), self.channel, first, count, len(records))
        return b"".join((header, records, self.gap_hashes))

    @classmethod
    def decode(cls, data: bytes | memoryview) -> Self:
        if len(data) < _HEADER.size:
            raise Malformed("a batch is cut short")
        checkpoint, channel, first, count, length = _HEADER.unpack_from(data)
        middle = _HEADER.size + length
        if not 0 < count <= MAX_ENTRIES or first > ext.MAX_SIZE or middle > len(data):
            raise Malformed("a batch's header is out of range")
        span = Span(first, count, 0, bytes(data[_HEADER.size : middle]))
        return cls(Checkpoint.decode(checkpoint), channel, span, bytes(data[middle:]))

    def verify(self) -> "Verified":
        """Hash the very bytes received, up to the signed root."""
        first, count, _, records = self.span
        log, size = self.checkpoint.log, self.checkpoint.size
        if ext.measure(records, 0, 0, count, UNLIMITED)[:2] != (count, len(records)):
            raise Malformed("a batch does not hold the entries that it announces")
        if len(records) > MAX_PAYLOAD and any(
            len(entry.payload or b"") > MAX_PAYLOAD for entry in self.span.entries()
        ):
            raise Malformed("a payload is too large")
        positions = self.span.positions()
        leaves = ext.hash_leaves(self.channel, first, records)
        try:
            root, tiles = ext.climb(log, positions, leaves, self.gap_hashes, size)
        except ValueError as error:
            raise Malformed(f"bad batch: {error}") from None
        if root != self.checkpoint.root:
            raise Malformed("a batch does not lead to its checkpoint's root")
        self.checkpoint.check()
        return Verified(self, positions, leaves[-32:], tiles)


@dataclass(frozen=True, slots=True)
class Verified:
    """A batch that `Batch.verify` passed. Nothing else can be stored."""

    batch: Batch
    positions: bytes
    last_leaf: bytes
    tiles: dict[bytes, bytes]

    @property
    def end(self) -> int:
        return memoryview(self.positions).cast("Q")[-1] + 1

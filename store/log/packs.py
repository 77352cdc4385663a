"""A run's records in LMDB rows: the key is the first sequence number, the value `start`, records.

A small commit adds one small tail row, which dirties a single page. Once the tail would fill a
pack it is rewritten as one, so a run costs the same on disk however it was appended.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

from ... import ext
from ..database import Table, u64
from .runs import UNLIMITED, Head, Span

# Four pages, less LMDB's page header and our `start`.
PACK_BYTES = 4 * 4096 - 16 - 8


class Packs:
    def __init__(self, rows: Table) -> None:
        self._rows = rows

    def extend(self, head: Head, records: bytes) -> tuple[int, int]:
        """Add records after the head. Returns where the tail now begins, and its bytes."""
        if head.tail_bytes + len(records) <= PACK_BYTES:
            self._rows.put(u64(head.count), u64(head.end) + records)
            return head.tail_first, head.tail_bytes + len(records)
        tail = list(self._rows.scan(u64(head.tail_first)))
        for key, _ in tail:
            self._rows.delete(key)
        start = int.from_bytes(tail[0][1][:8]) if tail else head.end
        joined = b"".join([*(value[8:] for _, value in tail), records])
        first, count, size = self._write(head.tail_first, start, joined)
        return (first + count, 0) if size > PACK_BYTES else (first, size)

    def _write(self, first: int, start: int, records: bytes) -> tuple[int, int, int]:
        """Store records as full packs. Returns the last one's first entry, count and bytes."""
        offset = 0
        while True:
            count, stop, end = ext.measure(records, offset, start, UNLIMITED, PACK_BYTES)
            if not count:
                count, stop, end = ext.measure(records, offset, start, 1, UNLIMITED)
            if not count:
                raise ValueError("a record is malformed")
            self._rows.put(u64(first), u64(start) + records[offset:stop])
            if stop == len(records):
                return first, count, stop - offset
            first, offset, start = first + count, stop, end

    def _spans(self, first: int) -> Iterator[Span]:
        """The rows from the one that holds `first`, for as long as they follow on."""
        row = self._rows.last(u64(first))
        if row is None:
            return
        seq, start = int.from_bytes(row[0]), int.from_bytes(row[1][:8])
        for key, value in self._rows.scan(row[0]):
            if (key, value[:8]) != (u64(seq), u64(start)):
                return
            count, offset, end = ext.measure(value, 8, start, UNLIMITED, UNLIMITED)
            yield Span(seq, count, start, value[8:offset])
            seq, start = seq + count, end

    def read(self, first: int, most: int, about_bytes: int = UNLIMITED) -> Span:
        """Up to `most` entries from `first`, ending with the row that reaches `about_bytes`."""
        parts: list[Span] = []
        count = size = 0
        for span in self._spans(first):
            if span.first < first:
                span = span.split(first - span.first)[1]
            if span.length > most - count:
                span = span.split(most - count)[0]
            parts.append(span)
            count, size = count + span.length, size + len(span.records)
            if count == most or size >= about_bytes:
                break
        if most and not count:
            raise ValueError(f"entry {first} is missing or malformed")
        return Span(first, count, parts[0].start, b"".join(part.records for part in parts))

    def positions(self, first: int, count: int) -> bytes:
        """Like those of `read`, with only a row's payloads in memory at a time."""
        found = bytearray()
        while (done := len(found) // 8) < count:
            found += self.read(first + done, count - done, PACK_BYTES).positions()
        return bytes(found)

    def entry(self, seq: int) -> ext.Entry:
        return self.read(seq, 1).entries()[0]

    def replace(self, entries: Mapping[int, ext.Entry]) -> None:
        """Swap entries for the same ones with or without their payloads, a row at a time."""
        done = 0
        for seq in sorted(entries):
            if seq >= done:
                span = next(self._spans(seq))
                swapped = [entries.get(entry.seq, entry) for entry in span.entries()]
                self._write(span.first, span.start, ext.pack_entries(swapped, span.start))
                done = span.first + span.length

    def seek(self, head: Head, position: int) -> int:
        """The sequence number of the first entry at or after a position of the log."""
        seqs = range(head.first, head.count)
        return head.first + bisect_left(seqs, position, key=lambda seq: self.entry(seq).position)

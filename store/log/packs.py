"""A run's records in LMDB rows: the key is the first sequence number, the value `start`, records.

A small commit adds one small tail row, which dirties a single page. Once the tail would fill a
pack it is rewritten as one, so a run costs the same on disk however it was appended.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby, takewhile

from ... import ext
from ..database import Table, u64
from .runs import UNLIMITED, Head, Span

# Four pages, less LMDB's page header and our `start`.
PACK_BYTES = 4 * 4096 - 16 - 8


class Packs:
    """Reads and writes one run's records, many to a row."""

    def __init__(self, rows: Table) -> None:
        self._rows = rows

    def extend(self, head: Head, records: bytes) -> tuple[int, int]:
        """Add records after the head. Returns where the tail now begins, and its bytes."""
        if head.tail_bytes + len(records) <= PACK_BYTES:
            self._rows.put(u64(head.count), u64(head.end) + records)
            return head.tail_first, head.tail_bytes + len(records)
        tail = list(self._rows.scan(u64(head.tail_first)))
        first, start = head.count, head.end
        if _reaches(tail, head):
            first, start = int.from_bytes(tail[0][0]), int.from_bytes(tail[0][1][:8])
            records = b"".join([*(value[8:] for _, value in tail), records])
            for key, _ in tail:
                self._rows.delete(key)
        first, count, size = self._write(first, start, records)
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
        if row is None or len(row[0]) != 8:
            return
        seq, start = int.from_bytes(row[0]), int.from_bytes(row[1][:8])
        for key, value in self._rows.scan(row[0]):
            if key != u64(seq):
                return
            begins = int.from_bytes(value[:8])
            count, offset, end = ext.measure(value, 8, begins, UNLIMITED, UNLIMITED)
            yield Span(seq, count, begins, value[8:offset]).counted_from(start)
            seq, start = seq + count, end

    def read(self, first: int, most: int, about_bytes: int = UNLIMITED) -> Span:
        """Up to `most` entries from `first`, ending with the row that reaches `about_bytes`."""
        parts: list[Span] = []
        count = size = 0
        for span in _until_malformed(self._spans(first)):
            if span.first + span.length <= first:
                break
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

    def last(self) -> ext.Entry | None:
        row = self._rows.last()
        entries = Span.of_row(int.from_bytes(row[0][:8]), row[1]).entries() if row else []
        return entries[-1] if entries else None

    def replace(self, entries: Mapping[int, ext.Entry]) -> None:
        """Swap entries for the same ones with or without their payloads, a row at a time."""
        done = 0
        for seq in sorted(entries):
            if seq >= done:
                span, row = self.rows_around(seq, seq)[0]
                swapped = [entries.get(entry.seq, entry) for entry in span.entries()]
                records = ext.pack_entries(swapped, span.start)
                if unparsed := row[8 + len(span.records) :]:
                    self.put_row(span.first, row[:8] + records + unparsed)
                else:
                    self._write(span.first, span.start, records)
                done = span.first + span.length

    def rows_around(self, first: int, last: int) -> list[tuple[Span, bytes]]:
        """The rows that should hold these entries, each as far as it parses and as it is stored."""
        before = self._rows.last(u64(first))
        rows = self._rows.scan(before[0] if before else u64(first))
        within = takewhile(lambda row: row[0] <= u64(last), rows)
        return [(Span.of_row(int.from_bytes(key[:8]), row), row) for key, row in within]

    def put_row(self, first: int, row: bytes) -> None:
        self._rows.put(u64(first), row)

    def restack(self, rows: Iterable[int], entries: Mapping[int, ext.Entry]) -> None:
        """Put entries in the place of the rows that begin at these numbers. Some may be missing."""
        for first in rows:
            self._rows.delete(u64(first))
        for _, pairs in groupby(enumerate(sorted(entries)), lambda pair: pair[1] - pair[0]):
            stretch = [entries[seq] for _, seq in pairs]
            start = stretch[0].position
            self._write(stretch[0].seq, start, ext.pack_entries(stretch, start))


def _until_malformed(spans: Iterator[Span]) -> Iterator[Span]:
    with suppress(ValueError):
        yield from spans


def _reaches(tail: list[tuple[bytes, bytes]], head: Head) -> bool:
    """Whether rows follow on and end at the head. Joining damaged ones would spread the damage."""
    if not tail:
        return False
    seq, start = int.from_bytes(tail[0][0]), int.from_bytes(tail[0][1][:8])
    for key, row in tail:
        if start >= head.end or (int.from_bytes(key), row[:8]) != (seq, u64(start)):
            return False
        count, offset, start = ext.measure(row, 8, start, UNLIMITED, UNLIMITED)
        if offset != len(row):
            return False
        seq += count
    return (seq, start) == (head.count, head.end)

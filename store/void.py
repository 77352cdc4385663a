"""Void writing: what a removal, a leaving or a revocation has cut off.

It is in no view and is never news, so that peers agree (rule 11). But it is not lost: like a
document, it is read from the logs when it is wanted. Only an index of it is kept in memory.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from .. import ext
from ..base.errors import Malformed
from .channels import (
    DOCUMENT,
    KEYS,
    VOID,
    Cursor,
    Event,
    Keyring,
    Topic,
    is_room,
    payloads,
    room_of,
)
from .channels.admission import open_events
from .channels.payloads import HEADER_BYTES, Form
from .channels.validity import EVERYTHING, Bounds, bounds_in, outside, was_withdrawn
from .log import Entry, Logs, Run
from .projections import Snapshot

_READ_BYTES = 4 << 20
_PLACE = attrgetter("place")


class VoidEvent(Event):
    """An event that does not count."""

    __slots__ = ()


class VoidEntry(NamedTuple):
    """Where a void event or document edit is, and what listings need to know of it."""

    run: Run
    seq: int
    author: str
    stream: str
    type: str = "edit"
    place: bytes = b""  # empty for an edit
    erased: bool = False
    reply_to: bytes | None = None
    files: tuple[bytes, ...] = ()

    @property
    def id(self) -> bytes:
        return self.place[8:]


@dataclass
class _Scan:
    """The void entries of one run, as far as it has been read under these bounds."""

    bounds: Bounds
    filled: int
    next: int = 0
    lacks_key: bool = False
    entries: list[VoidEntry] = field(default_factory=list[VoidEntry])


class _Index:
    """The void entries of one channel. Of an event's copies, the earliest stands.

    A void erasure erases nothing, so a tombstone stands only where the payload is gone.
    """

    def __init__(self, entries: list[VoidEntry], counting: Container[bytes] = ()) -> None:
        self.edits = [each for each in entries if not each.place]
        self.by_id: dict[bytes, VoidEntry] = {}
        for each in sorted(entries, key=lambda each: (each.erased, each.place)):
            if each.place and each.id not in counting:
                self.by_id.setdefault(each.id, each)
        self.events = sorted(self.by_id.values(), key=_PLACE)
        self.with_files = [each for each in self.events if each.files]


_NOTHING = _Index([])


class VoidWriting:
    """The void entries that a home holds. Use it on the event loop only."""

    def __init__(self, logs: Logs, me: str) -> None:
        self._logs, self._me = logs, me
        self._scans: dict[Run, _Scan] = {}
        self._indexes: dict[bytes, _Index] = {}  # of the channels that have any
        self._stale = {run.channel for run in logs.heads}

    def changed(self, topics: set[Topic]) -> None:
        for channel, stream in topics:
            if stream in (VOID, KEYS):
                self._stale.add(channel)
                self._indexes.pop(channel, None)

    def held(self, snapshot: Snapshot, channel: bytes) -> list[VoidEntry]:
        """All the void entries of a channel, shown here or not: its events, then its edits."""
        index = self._index(snapshot, channel)
        return index.events + index.edits

    def is_shown(self, snapshot: Snapshot, entry: VoidEntry) -> bool:
        """Whether it once counted here, or is the owner's and cannot be a thief's."""
        if self._is_own(snapshot, entry.run.log):
            return True
        if entry.place:
            return snapshot.timeline.first_arrival(entry.id) > 0
        return was_withdrawn(snapshot.txn, entry.run, entry.seq)

    def _is_own(self, snapshot: Snapshot, log: bytes) -> bool:
        directory = snapshot.directory
        is_sibling = directory.author(log) == self._me and not directory.is_revoked(self._me, log)
        return is_sibling or log == self._logs.own

    def edits(self, snapshot: Snapshot, room: bytes) -> set[tuple[bytes, int]]:
        """The log and sequence number of each void edit that is shown."""
        edits = self._index(snapshot, room).edits
        return {(each.run.log, each.seq) for each in edits if self.is_shown(snapshot, each)}

    def keeps_edits(self, snapshot: Snapshot, room: bytes, log: bytes) -> bool:
        """Own void edits stay in the document of one who is out, which need agree with no other."""
        roster = snapshot.roster(room)
        is_out = roster is not None and self._me not in roster.members
        is_out = is_out or snapshot.directory.is_revoked(self._me, self._logs.own)
        return is_out and self._is_own(snapshot, log)

    def events(self, snapshot: Snapshot, entries: Iterable[VoidEntry]) -> Iterator[Event]:
        """Leaves out those of which another copy counts."""
        keyring = Keyring(snapshot.txn)
        for each in entries:
            if each.place and snapshot.timeline.get(each.id) is None:
                (entry,) = self._logs.read(each.run, each.seq, 1)
                opened = entry.payload and open_events(
                    keyring, each.run, each.author, entry.payload, [entry]
                )
                yield from (VoidEvent(*event) for event in opened or () if isinstance(event, Event))

    def is_readable(self, snapshot: Snapshot, entry: VoidEntry) -> bool:
        """When it is asked for. The owner may look at what a revoked device wrote in their name."""
        return entry.author == self._me or self.is_shown(snapshot, entry)

    def _readable(self, snapshot: Snapshot, entries: Iterable[VoidEntry]) -> Iterator[Event]:
        return self.events(snapshot, (e for e in entries if self.is_readable(snapshot, e)))

    def among(
        self,
        snapshot: Snapshot,
        topic: Topic,
        counting: Iterator[Event],
        after: bytes | None = None,
        *,
        reverse: bool = False,
    ) -> Iterator[Event]:
        """A topic's events from a place on, with the void ones that are shown put in between."""
        if not (listed := self._index(snapshot, topic.channel).events):
            return counting
        if after is not None:
            split = (bisect_left if reverse else bisect_right)(listed, after, key=_PLACE)
            listed = listed[:split] if reverse else listed[split:]
        rest = (e for e in (reversed(listed) if reverse else listed) if e.stream == topic.stream)
        shown = self.events(snapshot, (each for each in rest if self.is_shown(snapshot, each)))
        return heapq.merge(counting, shown, key=_PLACE, reverse=reverse)

    def get(self, snapshot: Snapshot, id: bytes) -> Event | None:
        """The event with this id that counts, or else a void one that is readable."""
        if event := snapshot.timeline.get(id):
            return event
        if channel := snapshot.timeline.channel_of(id):
            if id not in self._index(snapshot, channel).by_id:
                self._stale.add(channel)  # a step on a thread commits before it is heard of
            indexes = [self._index(snapshot, channel)]
        else:
            indexes = self._all(snapshot)
        found = filter(None, (index.by_id.get(id) for index in indexes))
        return next(self._readable(snapshot, found), None)

    def starting(self, snapshot: Snapshot, prefix: bytes) -> Iterator[Event]:
        """Those that are readable, and whose ids begin so."""
        listed = (each for index in self._all(snapshot) for each in index.events)
        return self._readable(snapshot, (each for each in listed if each.id.startswith(prefix)))

    def replies(self, snapshot: Snapshot, topic: Topic) -> dict[bytes, list[bytes]]:
        """The places of those that are shown, by the id that they answer."""
        found = defaultdict[bytes, list[bytes]](list)
        for each in self.held(snapshot, topic.channel):
            if each.reply_to and each.stream == topic.stream and self.is_shown(snapshot, each):
                found[each.reply_to].append(each.place)
        return found

    def attaching(self, snapshot: Snapshot, file: bytes) -> Iterator[Event]:
        """Those that are readable, with a file whose id begins so."""
        listed = (each for index in self._all(snapshot) for each in index.with_files)
        having = (each for each in listed if any(id.startswith(file) for id in each.files))
        return self._readable(snapshot, having)

    def channels(self, snapshot: Snapshot) -> list[bytes]:
        self._all(snapshot)
        return sorted(self._indexes)

    def _all(self, snapshot: Snapshot) -> list[_Index]:
        for channel in list(self._stale):
            self._index(snapshot, channel)
        return list(self._indexes.values())

    def _index(self, snapshot: Snapshot, channel: bytes) -> _Index:
        # Until a room's founding has come, its entries are early and not void.
        if channel in self._stale and (not is_room(channel) or snapshot.roster(room_of(channel))):
            found = [self._scan(snapshot, run) for run in sorted(self._logs.runs_in(channel))]
            if channel not in self._indexes and any(found):
                entries = [each for listed in found for each in listed]
                copies = snapshot.timeline.many(each.id for each in entries if each.place)
                self._indexes[channel] = _Index(entries, {event.id for event in copies})
            self._stale.remove(channel)
        return self._indexes.get(channel, _NOTHING)

    def _scan(self, snapshot: Snapshot, run: Run) -> list[VoidEntry]:
        """The run's void entries. If they may have changed, its channel's index is dropped."""
        bounds, scan = bounds_in(snapshot.txn, run), self._scans.get(run)
        if (bounds == EVERYTHING and not scan) or not (
            author := snapshot.directory.author(run.log)
        ):
            return []
        cursor, keyring = Cursor.stored(snapshot.txn, run), Keyring(snapshot.txn)
        if not scan or scan.lacks_key or (scan.bounds, scan.filled) != (bounds, cursor.filled):
            scan = _Scan(bounds, cursor.filled)
        elif scan.next == cursor.next:
            return scan.entries
        self._indexes.pop(run.channel, None)
        self._scans.pop(run, None)  # in case reading fails halfway
        for stretch in outside(((scan.next, cursor.next),), bounds, cursor.next):
            seq = stretch.start
            while entries := self._logs.read(run, seq, stretch.stop - seq, _READ_BYTES):
                for header, _, alike in ext.stretches_of(entries, HEADER_BYTES):
                    with suppress(Malformed):
                        found = _read(keyring, run, author, header or b"", alike)
                        scan.entries += found or ()
                        scan.lacks_key |= found is None
                seq += len(entries)
        scan.next, self._scans[run] = cursor.next, scan
        return scan.entries


def _read(
    keyring: Keyring, run: Run, author: str, header: bytes, entries: list[Entry]
) -> list[VoidEntry] | None:
    """The entries are alike. None if their key has not come."""
    form = payloads.split(header)[0]
    if form in (Form.EDIT, Form.REEDIT):
        return [VoidEntry(run, entry.seq, author, DOCUMENT) for entry in entries]
    if form not in (Form.ENVELOPE, Form.REPOST, Form.TOMBSTONE):
        return []
    if (opened := open_events(keyring, run, author, header, entries)) is None:
        return None
    return [_entry(run, event) for event in opened if isinstance(event, Event)]


def _entry(run: Run, event: Event) -> VoidEntry:
    labels = event.author, event.stream, event.type, event.place, event.erased, event.reply_to
    return VoidEntry(run, event.seq, *labels, tuple(each.id for each in event.attachments))

"""Turns entries into valid events, with the same result whatever order they come in (rule 11).

Keys, revocations and acts are taken whoever wrote them, since they decide what else counts. Any
other entry has its effect while it is within its run's bounds, and is withdrawn when it is not.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import cast

from ... import ext
from ...base.errors import Malformed
from ...crypto import Certificate, Device, to_did
from ..database import Txn, u64
from ..log import MAX_ENTRIES, Damaged, Entry, Head, LogReader, Run
from . import payloads, waiting
from .clocks import CLOCK_CEILING, Clocks
from .cursors import Cursor
from .directory import CERTIFICATES, Directory
from .envelope import KEYED, Event, read_events
from .erasures import DROP, RECALLS, RESTORE, Erasures, Recall, is_for_us
from .ids import (
    PUBLISHED,
    UNENCRYPTED,
    Channel,
    Kind,
    Topic,
    is_room,
    may_write,
)
from .keyring import KEYS, Keyring
from .payloads import HEADER_BYTES, Form
from .streams import RESERVED, WORDS
from .timeline import Timeline
from .validity import EVERYTHING, Bounds, Validity, bounds_in, note_withdrawn, outside, within

_STREAM, _CLOCK = attrgetter("stream"), attrgetter("clock")
_READ_BYTES = 4 << 20
# With more than this left of a run, a key that is lacking is searched for among later entries.
_SEARCH_FROM = 256
# Searching this many entries is one unit of work.
_SEARCHED_PER_WORK = 16
_GRANT = payloads.header(Form.GRANT)[:2]
# Not streams of events: the names under which other changes are announced.
MEMBERS = "kith.members"
DOCUMENT = "kith.document"
VOID = "kith.void"
_ALWAYS = (Form.GRANT, Form.REVOCATION, Form.ACT, Form.CITATION)
_PREFIXES = {payloads.header(form)[:2] for form in _ALWAYS}
# The room's document reads these from the logs, void or not.
_OF_THE_DOCUMENT = (Form.EDIT, Form.REEDIT, Form.CARRIED)


def work_of(data: bytes) -> int:
    """A small entry is one unit of work, and each kilobyte is another."""
    return 1 + (len(data) >> 10)


class _Early(Exception):
    """The entry waits for the need in its argument."""


class Admission:
    """One transaction's worth of admitting. `spend` is told of work before it is done.

    A survey makes no events, and only finds out which entries count. `composed` has, by their
    payloads, events that this device has just written, which need not be decrypted.
    """

    def __init__(
        self,
        txn: Txn,
        timeline: Timeline,
        logs: LogReader,
        device: Device,
        spend: Callable[[int], None],
        composed: Mapping[bytes, Event],
        *,
        survey: bool,
    ) -> None:
        self._txn, self._survey, self._composed = txn, survey, composed
        self._timeline, self._logs, self._device, self._spend = timeline, logs, device, spend
        self._me = device.certificate.address
        self._directory, self._keyring = Directory(txn), Keyring(txn)
        self._waiting = waiting.Waiting(txn)
        self._cursors, self._nonces = txn["cursors"], txn["nonces"]
        self._clocks = Clocks(txn, timeline)
        self._erasures, self._validity = Erasures(txn), Validity(txn, logs, spend)
        self._released: deque[tuple[Run, int]] = deque()
        # Changes that are not events.
        self.notices: set[Topic] = set()
        self.certified: set[bytes] = set()

    def advance(self, run: Run, cursor: Cursor, head: Head, most: int) -> Cursor | None:
        """Admit about `most` work's worth. None while the log's certificate has not come."""
        author = self._directory.author(run.log) or self._certify(run)
        if author is None:
            return None
        seq = cursor.next
        self._validity.grew(run, author)
        while seq < head.count and most > 0:
            entries = self._logs.read_new(run, seq, min(head.count - seq, most), _READ_BYTES)
            self._spend(work := _work_in(entries))
            for header, erasable, alike in ext.stretches_of(entries, HEADER_BYTES):
                for entry in alike if _always_counts(header, erasable) else ():
                    self._take(run, author, entry)
            self._revise()
            # What is left undone keeps the cursor here, so the next step takes these again.
            is_long = head.count - seq > _SEARCH_FROM and not self._survey
            if (is_long and not self._search(run, entries, most)) or not self._release_met(
                run, most
            ):
                break
            bounds, stop = bounds_in(self._txn, run), seq + len(entries)
            for start, end in bounds:
                self._admit(run, author, entries[max(0, start - seq) : max(0, end - seq)])
            if self._erasures.any_in(run, seq, stop):
                for entry in entries:
                    if entry.erasable and self._erasures.has(run, entry, author):
                        self._erasures.purge(run, entry.seq, DROP)
            seq, most = seq + len(entries), most - work
            self._cursors.put(run.key, Cursor(seq, cursor.filled).encode())
        if run.channel[0] == Kind.ROOM:
            self.notices.add(Topic(run.channel, DOCUMENT))
        self._revise()
        # A payload that was lacking may be anywhere in the run.
        new = ((cursor.next, seq),) if head.filled == cursor.filled else EVERYTHING
        bounds = bounds_in(self._txn, run)
        if bounds is not EVERYTHING and any(outside(new, bounds, seq)):
            self.notices.add(Topic(run.channel, VOID))
        if not self._waiting.is_empty():
            if head.filled != cursor.filled:
                self._released += self._waiting.release(waiting.for_payload(run))
            held = u64(self._entries_in(run.channel))
            self._released += self._waiting.release(waiting.for_entries(run.channel), held)
        self._retry()
        cursor = Cursor(seq, head.filled)
        self._cursors.put(run.key, cursor.encode())
        return cursor

    def _certify(self, run: Run) -> str | None:
        if run.channel[0] != Kind.PUBLIC:
            return None
        certificate = certificate_in(run, self._logs.read(run, 0, 1)[0])
        if certificate is None:
            return None
        self._directory.add(certificate, from_its_log=True)
        self.certified.add(run.log)
        self.notices.add(Topic(run.channel, CERTIFICATES))
        return certificate.address

    def _entries_in(self, channel: bytes) -> int:
        return sum(self._logs.head(run).count for run in self._logs.runs_in(channel))

    def _take(self, run: Run, author: str, entry: Entry, admitting: Run | None = None) -> None:
        try:
            form, key_id, rest = payloads.split(entry.payload or b"")
            if not may_write(author, run.channel, self._me):
                raise Malformed("its author is not a member of the channel")
            if form == Form.REVOCATION:
                self._validity.take_revocation(run, author, rest)
                self.notices.add(Topic(run.channel, CERTIFICATES))
            elif form == Form.ACT:
                self._validity.take_act(run, entry.seq, rest)
            elif form == Form.CITATION:
                self._validity.take_citation(run, entry.seq, rest)
            elif key := self._keyring.take_grant(
                run.channel, run.log, key_id, rest, self._device.boxes
            ):
                self.notices.add(Topic(run.channel, KEYS))
                self._waiting.meet(
                    admitting or run, waiting.for_key(key.channel, key.writer, key.id)
                )
        except Malformed as error:
            self._waiting.skip(run, entry.seq, str(error))

    def _search(self, run: Run, entries: list[Entry], most: int) -> bool:
        """Take grants ahead of their turn until these can be opened. False if work ran out first.

        A newcomer's grants come after all the history, which would otherwise wait to its end.
        """
        alike = ext.stretches_of(entries, HEADER_BYTES)
        headers = (h for h, erasable, _ in alike if h and not _always_counts(h, erasable))
        ids = set[bytes]() if run.channel[0] in UNENCRYPTED else {header[2:] for header in headers}
        for other in self._logs.runs_in(run.channel):
            author, end = self._directory.author(other.log), self._logs.head(other).count
            seq = max(self._waiting.searched(other), Cursor.stored(self._txn, other).next)
            with suppress(Damaged):  # the run's own turn reports that
                while author and seq < end:
                    if all(self._keyring.key(run.channel, run.log, id) for id in ids):
                        return True
                    if most <= 0:
                        return False
                    later = self._logs.read(other, seq, min(end - seq, MAX_ENTRIES), _READ_BYTES)
                    self._spend(work := 1 + _work_in(later) // _SEARCHED_PER_WORK)
                    for header, erasable, same in ext.stretches_of(later, len(_GRANT)):
                        for entry in same if header == _GRANT and not erasable else ():
                            self._take(other, author, entry, run)
                    seq, most = seq + len(later), most - work
                    self._waiting.note_searched(other, seq)
        return True

    def _release_met(self, run: Run, most: int) -> bool:
        """Admit some that waited for the keys which the run has brought. False if more may wait."""
        released = [] if self._waiting.is_empty() else self._waiting.release_met(run, most)
        self._released += released
        self._retry()
        return len(released) < most

    def _revise(self) -> None:
        """Make what has been admitted agree with any bounds that have changed."""
        if self._validity.is_settled:
            return
        changes = self._validity.revise()
        self.notices.update(Topic(room, MEMBERS) for room in self._validity.reseated)
        self.notices.update(Topic(r.channel, DOCUMENT) for r, _, _ in changes if is_room(r.channel))
        self.notices.update(Topic(run.channel, VOID) for run, _, _ in changes)
        for run, before, after in changes:
            for author, entries in self._admitted(run, before, after):
                note_withdrawn(self._txn, run, entries[0].seq, entries[-1].seq + 1)
                for entry in entries:
                    if not _always_counts(entry.payload, entry.erasable):
                        self._withdraw(run, author, entry)
        for run, before, after in changes:
            for author, entries in self._admitted(run, after, before):
                self._admit(run, author, entries)

    def _admitted(self, run: Run, bounds: Bounds, but: Bounds) -> Iterator[tuple[str, list[Entry]]]:
        if self._survey or not (author := self._directory.author(run.log)):
            return
        for stretch in outside(bounds, but, Cursor.stored(self._txn, run).next):
            seq = stretch.start
            while entries := self._logs.read(run, seq, stretch.stop - seq, _READ_BYTES):
                self._spend(_work_in(entries))
                yield author, entries
                seq += len(entries)

    def _retry(self) -> None:
        while self._released:
            run, seq = self._released.popleft()
            count = 1
            while (
                count < MAX_ENTRIES and self._released and self._released[0] == (run, seq + count)
            ):
                self._released.popleft()
                count += 1
            author, bounds = self._directory.author(run.log), bounds_in(self._txn, run)
            while author and (entries := self._logs.read(run, seq, count, _READ_BYTES)):
                self._spend(_work_in(entries))
                self._admit(run, author, [entry for entry in entries if within(bounds, entry.seq)])
                seq, count = seq + len(entries), count - len(entries)

    def _admit(self, run: Run, author: str, entries: list[Entry]) -> None:
        if self._survey or not entries:
            return
        # Position 0 is the certificate.
        for header, erasable, alike in ext.stretches_of(
            entries[not entries[0].position :], HEADER_BYTES
        ):
            if erasable and self._erasures.any_in(run, alike[0].seq, alike[-1].seq):
                erased = {e.seq for e in alike if self._erasures.has(run, e, author)}
                for seq in erased:
                    self._erasures.purge(run, seq, DROP)
                alike = [entry for entry in alike if entry.seq not in erased]
            try:
                if header is None:
                    for entry in alike:
                        self._erasures.purge(run, entry.seq, RESTORE)
                    raise _Early(waiting.for_payload(run))
                if alike and not _always_counts(header, erasable):
                    self._use(run, author, header, alike)
            except _Early as early:
                for entry in alike:
                    self._waiting.wait(run, entry.seq, early.args[0])
            except Malformed as error:
                for entry in alike:
                    self._waiting.skip(run, entry.seq, str(error))

    def _use(self, run: Run, author: str, header: bytes, entries: list[Entry]) -> None:
        """The entries are alike. An error is about them all."""
        if not may_write(author, run.channel, self._me):
            raise Malformed("its author is not a member of the channel")
        form, erasable = payloads.split(header)[0], entries[0].erasable
        if form in (Form.ENVELOPE, Form.REPOST) or (form == Form.TOMBSTONE and not erasable):
            opened = self._open(run, author, header, entries)
            events = [event for event in opened if not isinstance(event, str)]
            for entry, event in (
                zip(entries, opened, strict=True) if len(events) < len(opened) else ()
            ):
                if isinstance(event, str):
                    self._waiting.skip(run, entry.seq, event)
            if form == Form.REPOST:
                self._timeline.note_reposts(events)
            if form != Form.ENVELOPE:
                self.notices.add(Topic(run.channel, VOID))  # it may stand in for a void copy
            self._add(run, events, erasable)
        elif erasable:
            raise Malformed("only envelopes may be erasable")
        elif form == Form.ERASURE:
            for entry in entries:
                self._obey(run, author, entry)
        elif form not in _OF_THE_DOCUMENT or run.channel[0] != Kind.ROOM:
            raise Malformed(f"a payload of form {form} does not belong here")

    def _obey(self, run: Run, author: str, erasure: Entry) -> None:
        try:
            for target in payloads.decode_erasure(payloads.split(erasure.payload or b"")[2]):
                self._erase(run.channel, target, author, run.key + u64(erasure.seq))
        except Malformed as error:
            self._waiting.skip(run, erasure.seq, str(error))

    def _withdraw(self, run: Run, author: str, entry: Entry) -> None:
        self._lift(run, author, entry)
        for target, named, eraser in self._erasures.unmark(run.key + u64(entry.seq)):
            seq = named.seq
            is_admitted = seq < Cursor.stored(self._txn, target).next
            if is_admitted and self._directory.author(target.log) == to_did(eraser):
                for spared in self._logs.read(target, seq, 1):
                    if spared.erasable and named.is_of(spared.digest):
                        self._erasures.purge(target, seq, RESTORE)
                        self._released.append((target, seq))

    def _lift(self, run: Run, author: str, entry: Entry) -> Event | None:
        """Take back the event that an entry made, if it made one. Returns what the entry holds."""
        self._waiting.forget(run, entry.seq)
        with suppress(_Early, Malformed):
            (event,) = self._open(run, author, entry.payload or b"", [entry])
            if not isinstance(event, str):
                self._timeline.remove(event.id, run.log, entry.seq)
                return event
        return None

    def _open(
        self, run: Run, author: str, header: bytes, entries: list[Entry]
    ) -> list[Event | str]:
        if self._composed and run.log == self._device.key.public:
            own = [self._composed.get(entry.payload or b"") for entry in entries]
            # Their numbers were foreseen, and are wrong if other entries came between.
            if [event and event.seq for event in own] == [entry.seq for entry in entries]:
                return cast("list[Event | str]", own)
        if (opened := open_events(self._keyring, run, author, header, entries)) is None:
            raise _Early(waiting.for_key(run.channel, run.log, payloads.split(header)[1]))
        return opened

    def _passes(self, run: Run, event: Event, erasable: bool) -> bool:
        try:
            if not event.stream.startswith(WORDS):
                if run.channel[0] in PUBLISHED:
                    raise Malformed("that stream does not belong in what is published")
                if event.stream.startswith(RESERVED) and (erasable or event.erased):
                    raise Malformed("the node's own events cannot be erased")
            needed = event.clock - CLOCK_CEILING
            if needed > 0 and needed > self._entries_in(event.channel):
                self._waiting.wait(run, event.seq, waiting.for_entries(event.channel) + u64(needed))
                return False
            if event.stream == CERTIFICATES and event.channel[0] == Kind.SELF:
                self._directory.add(_certificate_from(event), from_its_log=False)
            if event.stream == RECALLS and is_for_us(event, self._me):
                author, channel, targets = Recall.of(event)
                for target in targets:
                    self._erase(channel, target, author, run.key + u64(event.seq))
        except Malformed as error:
            self._waiting.skip(run, event.seq, str(error))
            return False
        return True

    def _add(self, run: Run, events: list[Event], erasable: bool) -> None:
        streams, clock = set(map(_STREAM, events)), max(map(_CLOCK, events), default=0)
        is_special = run.channel[0] in PUBLISHED or any(s.startswith(RESERVED) for s in streams)
        if clock > CLOCK_CEILING or is_special:
            events = [event for event in events if self._passes(run, event, erasable)]
        if not events:
            return
        if events[0].author == self._me and not events[0].erased:
            keyed = [event for event in events if event.content.startswith(KEYED)]
            self._nonces.put_many([(e.content[len(KEYED) :][:32], e.id) for e in keyed])
        for _, same in groupby(events, _STREAM):
            self._clocks.note(list(same))
        for copy in self._timeline.add(events):
            # The erasure that follows a tombstone may be held up, as by a quota.
            tombstone = self._timeline.get(copy.id) or copy
            cause = tombstone.log + copy.channel + u64(tombstone.seq)
            self._erase(copy.channel, payloads.Target(copy.log, copy.seq), copy.author, cause)

    def _erase(self, channel: bytes, target: payloads.Target, author: str, cause: bytes) -> None:
        """The mark is for an entry yet to come; the rest undoes one that has."""
        self._spend(1)
        self._erasures.mark(channel, target, author, cause)
        run, seq = Run(target.log, channel), target.seq
        if self._directory.author(run.log) == author:
            for entry in self._logs.read(run, seq, 1):
                if entry.erasable and target.is_of(entry.digest):
                    self._erasures.purge(run, seq, DROP)
                    event = self._lift(run, author, entry)
                    if event and not within(bounds_in(self._txn, run), seq):
                        self._timeline.release_files(event)


def open_events(
    keyring: Keyring, run: Run, author: str, header: bytes, entries: list[Entry]
) -> list[Event | str] | None:
    """Of entries that are alike, each one's event or why it has none. None without their key."""
    form, key_id, _ = payloads.split(header)
    sealed, seqs = [entry.payload for entry in entries], [entry.seq for entry in entries]
    if run.channel[0] in UNENCRYPTED:
        plaintexts = [payload and payload[HEADER_BYTES:] for payload in sealed]
    elif key := keyring.key(run.channel, run.log, key_id):
        plaintexts = key.decrypt_many(form, sealed)
    else:
        return None
    return read_events(run, author, plaintexts, seqs, erased=form == Form.TOMBSTONE)


def _always_counts(payload: bytes | None, erasable: bool) -> bool:
    return not erasable and (payload or b"")[:2] in _PREFIXES


def _work_in(entries: list[Entry]) -> int:
    return len(entries) + (sum([len(entry.payload or b"") for entry in entries]) >> 10)


def _certificate_from(event: Event) -> Certificate:
    try:
        return Certificate.decode(bytes.fromhex(event.body))
    except (TypeError, ValueError):
        raise Malformed("a certificate event holds no certificate") from None


def certificate_in(run: Run, entry: Entry) -> Certificate | None:
    """The certificate with which a log begins. Only position 0 counts, so a log has one owner."""
    with suppress(Malformed):
        form, _, rest = payloads.split(entry.payload or b"")
        if form == Form.CERTIFICATE and not (entry.position or entry.seq or entry.erasable):
            certificate = Certificate.decode(rest)
            if run == (certificate.device, Channel.public(certificate.address).id):
                return certificate
    return None

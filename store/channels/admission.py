"""Turns entries into valid events, with the same result whatever order they come in (rule 11).

Keys, revocations and acts are taken whoever wrote them, since they decide what else counts. Any
other entry has its effect while it is within its run's bounds, and is withdrawn when it is not.
"""

import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ...base.errors import Malformed
from ...crypto import Certificate, Device, to_did
from ..database import Txn, u64
from ..log import Entry, Head, LogReader, Run
from . import payloads, waiting
from .directory import CERTIFICATES, Directory
from .envelope import KEYED_NONCE_BYTES, Envelope, Event, check_content
from .erasures import DROP, RESTORE, Erasures
from .ids import Channel, Kind, Topic, is_room, may_write
from .keyring import KEYS, Keyring
from .payloads import Form
from .streams import RESERVED
from .timeline import Timeline
from .validity import Bounds, Validity, bounds_in, outside, within

# A clock may pass this only by as many as its channel has entries. Each write adds one to both,
# so whatever clock a peer sends, there is a valid one after it (rule 9).
CLOCK_CEILING = 1 << 62

_CURSOR = struct.Struct(">QQ")
_READ_BYTES = 1 << 20
# Not streams of events: the names under which other changes are announced.
MEMBERS = "kith.members"
DOCUMENT = "kith.document"
_ALWAYS = {
    payloads.header(form)[:2] for form in (Form.GRANT, Form.REVOCATION, Form.ACT, Form.CITATION)
}
# The room's document reads these from the logs, void or not.
_OF_THE_DOCUMENT = (Form.EDIT, Form.CARRIED)


class Cursor(NamedTuple):
    """How much of a run's head has been admitted."""

    next: int = 0
    filled: int = 0

    @classmethod
    def of(cls, head: Head) -> "Cursor":
        return cls(head.count, head.filled)

    @classmethod
    def stored(cls, txn: Txn, run: Run) -> "Cursor":
        row = txn["cursors"].get(run.key)
        return cls(*_CURSOR.unpack(row)) if row else cls()


def cursors(txn: Txn) -> dict[Run, Cursor]:
    return {Run.from_key(key): Cursor(*_CURSOR.unpack(row)) for key, row in txn["cursors"].scan()}


def work_of(data: bytes) -> int:
    """A small entry is one unit of work, and each kilobyte is another."""
    return 1 + (len(data) >> 10)


class _Early(Exception):
    """The entry waits for the need in its argument."""


class Admission:
    """One transaction's worth of admitting. `spend` is told of work before it is done.

    A survey makes no events, and only finds out which entries count.
    """

    def __init__(
        self,
        txn: Txn,
        timeline: Timeline,
        logs: LogReader,
        device: Device,
        spend: Callable[[int], None],
        *,
        survey: bool,
    ) -> None:
        self._txn, self._survey = txn, survey
        self._timeline, self._logs, self._device, self._spend = timeline, logs, device, spend
        self._me = device.certificate.address
        self._directory, self._keyring = Directory(txn), Keyring(txn)
        self._waiting = waiting.Waiting(txn)
        self._cursors, self._clocks, self._nonces = txn["cursors"], txn["clocks"], txn["nonces"]
        self._erasures, self._validity = Erasures(txn), Validity(txn, logs, spend)
        self._released: deque[tuple[Run, int]] = deque()
        self._highest: dict[bytes, int] = {}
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
            entries = self._logs.read(run, seq, min(head.count - seq, most), _READ_BYTES)
            work = sum(work_of(entry.payload or b"") for entry in entries)
            self._spend(work)
            for entry in filter(_always_counts, entries):
                self._take(run, author, entry)
            self._revise()
            bounds = bounds_in(self._txn, run)
            for entry in entries:
                if within(bounds, entry.seq):
                    self._admit(run, author, entry)
                elif entry.erasable and self._erasures.has(run, entry.seq, author):
                    self._erasures.purge(run, entry.seq, DROP)
            seq, most = seq + len(entries), most - work
            self._cursors.put(run.key, _CURSOR.pack(seq, cursor.filled))
        if run.channel[0] == Kind.ROOM:
            self.notices.add(Topic(run.channel, DOCUMENT))
        self._revise()
        if head.filled != cursor.filled:
            self._released += self._waiting.release(waiting.for_payload(run))
        held = u64(self._entries_in(run.channel))
        self._released += self._waiting.release(waiting.for_entries(run.channel), held)
        self._retry()
        for channel, clock in self._highest.items():
            self._clocks.put(channel, u64(max(clock, self._clocks.number(channel))))
        self._highest.clear()
        self._cursors.put(run.key, _CURSOR.pack(seq, head.filled))
        return Cursor(seq, head.filled)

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

    def _take(self, run: Run, author: str, entry: Entry) -> None:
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
                self._released += self._waiting.release(
                    waiting.for_key(key.channel, key.writer, key.id)
                )
        except Malformed as error:
            self._waiting.skip(run, entry.seq, str(error))

    def _revise(self) -> None:
        """Make what has been admitted agree with any bounds that have changed."""
        changes = self._validity.revise()
        self.notices.update(Topic(room, MEMBERS) for room in self._validity.reseated)
        self.notices.update(Topic(r.channel, DOCUMENT) for r, _, _ in changes if is_room(r.channel))
        for run, before, after in changes:
            for author, entry in self._admitted(run, before, after):
                self._withdraw(run, author, entry)
        for run, before, after in changes:
            for author, entry in self._admitted(run, after, before):
                self._admit(run, author, entry)

    def _admitted(self, run: Run, bounds: Bounds, but: Bounds) -> Iterator[tuple[str, Entry]]:
        if self._survey or not (author := self._directory.author(run.log)):
            return
        for stretch in outside(bounds, but, Cursor.stored(self._txn, run).next):
            seq = stretch.start
            while entries := self._logs.read(run, seq, stretch.stop - seq, _READ_BYTES):
                self._spend(sum(work_of(entry.payload or b"") for entry in entries))
                yield from ((author, entry) for entry in entries if not _always_counts(entry))
                seq += len(entries)

    def _retry(self) -> None:
        while self._released:
            run, seq = self._released.popleft()
            author = self._directory.author(run.log)
            if author and within(bounds_in(self._txn, run), seq):
                (entry,) = self._logs.read(run, seq, 1)
                self._spend(work_of(entry.payload or b""))
                self._admit(run, author, entry)

    def _admit(self, run: Run, author: str, entry: Entry) -> None:
        if self._survey or not entry.position or _always_counts(entry):
            return  # position 0 is the certificate
        try:
            if entry.erasable and self._erasures.has(run, entry.seq, author):
                self._erasures.purge(run, entry.seq, DROP)
            elif entry.payload is None:
                self._erasures.purge(run, entry.seq, RESTORE)
                raise _Early(waiting.for_payload(run))
            else:
                self._use(run, author, entry, entry.payload)
        except _Early as early:
            self._waiting.wait(run, entry.seq, early.args[0])
        except Malformed as error:
            self._waiting.skip(run, entry.seq, str(error))

    def _use(self, run: Run, author: str, entry: Entry, payload: bytes) -> None:
        if not may_write(author, run.channel, self._me):
            raise Malformed("its author is not a member of the channel")
        form, _, rest = payloads.split(payload)
        if form == Form.ENVELOPE or (form == Form.TOMBSTONE and not entry.erasable):
            self._add(self._open(run, author, entry.seq, payload), entry.erasable)
        elif entry.erasable:
            raise Malformed("only envelopes may be erasable")
        elif form == Form.ERASURE:
            for log, seq in payloads.decode_erasure(rest):
                self._erase(Run(log, run.channel), seq, author, run.key + u64(entry.seq))
        elif form not in _OF_THE_DOCUMENT or run.channel[0] != Kind.ROOM:
            raise Malformed(f"a payload of form {form} does not belong here")

    def _withdraw(self, run: Run, author: str, entry: Entry) -> None:
        self._lift(run, author, entry)
        for target, seq, eraser in self._erasures.unmark(run.key + u64(entry.seq)):
            is_admitted = seq < Cursor.stored(self._txn, target).next
            if is_admitted and self._directory.author(target.log) == to_did(eraser):
                for spared in self._logs.read(target, seq, 1):
                    if spared.erasable:
                        self._erasures.purge(target, seq, RESTORE)
                        self._released.append((target, seq))

    def _lift(self, run: Run, author: str, entry: Entry) -> None:
        """Take back the event that an entry made, if it made one."""
        self._waiting.forget(run, entry.seq)
        with suppress(_Early, Malformed):
            event = self._open(run, author, entry.seq, entry.payload or b"")
            self._timeline.remove(event.id, run.log, entry.seq)

    def _open(self, run: Run, author: str, seq: int, payload: bytes) -> Event:
        form, key_id, plaintext = payloads.split(payload)
        if run.channel[0] != Kind.PUBLIC:
            key = self._keyring.key(run.channel, run.log, key_id)
            if key is None:
                raise _Early(waiting.for_key(run.channel, run.log, key_id))
            plaintext = key.decrypt(payload)
        envelope, erased = Envelope.decode(plaintext), form == Form.TOMBSTONE
        if erased and len(envelope.content) != 32:
            raise Malformed("a tombstone holds more than a hash")
        id = envelope.id(author, run.channel, erased=erased)
        return Event(id, run.channel, author, run.log, seq, erased, *envelope)

    def _add(self, event: Event, erasable: bool) -> None:
        if event.stream.startswith(RESERVED) and (erasable or event.erased):
            raise Malformed("the node's own events cannot be erased")
        nonce = b"" if event.erased else check_content(event.content)
        needed = event.clock - CLOCK_CEILING
        if needed > 0 and needed > self._entries_in(event.channel):
            raise _Early(waiting.for_entries(event.channel) + u64(needed))
        if event.stream == CERTIFICATES and event.channel[0] == Kind.SELF:
            self._directory.add(_certificate_from(event), from_its_log=False)
        if len(nonce) == KEYED_NONCE_BYTES and event.author == self._me:
            self._nonces.put(nonce, event.id)
        if event.clock > self._highest.get(event.channel, 0):
            self._highest[event.channel] = event.clock
        for copy in self._timeline.add(event):
            # The erasure that follows a tombstone may be held up, as by a quota.
            tombstone = self._timeline.get(event.id) or event
            cause = tombstone.log + event.channel + u64(tombstone.seq)
            self._erase(Run(copy.log, copy.channel), copy.seq, copy.author, cause)

    def _erase(self, run: Run, seq: int, author: str, cause: bytes) -> None:
        """The mark is for an entry yet to come; the rest undoes one that has."""
        self._spend(1)
        self._erasures.mark(run, seq, author, cause)
        if self._directory.author(run.log) == author:
            for entry in self._logs.read(run, seq, 1):
                if entry.erasable:
                    self._erasures.purge(run, seq, DROP)
                    self._lift(run, author, entry)


def _always_counts(entry: Entry) -> bool:
    return not entry.erasable and (entry.payload or b"")[:2] in _ALWAYS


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

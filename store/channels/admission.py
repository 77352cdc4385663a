"""Turns entries into valid events, with the same result whatever order they come in (rule 11)."""

import struct
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ...base.errors import Malformed
from ...crypto import Certificate, Device, from_did
from ..database import Txn, u64
from ..log import Entry, Head, LogReader, Run
from . import payloads, waiting
from .directory import CERTIFICATES, Directory
from .envelope import KEYED_NONCE_BYTES, Envelope, Event, check_content
from .ids import Channel, Kind, Topic, may_write
from .keyring import KEYS, Keyring
from .payloads import Form
from .streams import RESERVED
from .timeline import Timeline

# A clock may pass this only by as many as its channel has entries. Each write adds one to both,
# so whatever clock a peer sends, there is a valid one after it (rule 9).
CLOCK_CEILING = 1 << 62

_CURSOR = struct.Struct(">QQ")
_READ_BYTES = 1 << 20


class Cursor(NamedTuple):
    """How much of a run's head has been admitted."""

    next: int = 0
    filled: int = 0

    @classmethod
    def of(cls, head: Head) -> "Cursor":
        return cls(head.count, head.filled)


def cursors(txn: Txn) -> dict[Run, Cursor]:
    return {Run.from_key(key): Cursor(*_CURSOR.unpack(row)) for key, row in txn["cursors"].scan()}


def work_of(data: bytes) -> int:
    """A small entry is one unit of work, and each kilobyte is another."""
    return 1 + (len(data) >> 10)


class _Early(Exception):
    """The entry waits for the need in its argument."""


class Admission:
    """One transaction's worth of admitting. `spend` is told of work before it is done."""

    def __init__(
        self,
        txn: Txn,
        timeline: Timeline,
        logs: LogReader,
        device: Device,
        spend: Callable[[int], None],
    ) -> None:
        self._timeline, self._logs, self._device, self._spend = timeline, logs, device, spend
        self._me = device.certificate.address
        self._directory, self._keyring = Directory(txn), Keyring(txn)
        self._waiting = waiting.Waiting(txn)
        self._cursors, self._clocks, self._nonces = txn["cursors"], txn["clocks"], txn["nonces"]
        self._erased, self._purge = txn["erased"], txn["purge"]
        self._released: deque[tuple[Run, int]] = deque()
        self._highest: dict[bytes, int] = {}
        # Changes that are not events: keys and certificates.
        self.notices: set[Topic] = set()
        self.certified: set[bytes] = set()

    def advance(self, run: Run, cursor: Cursor, head: Head, most: int) -> Cursor | None:
        """Admit about `most` work's worth. None while the log's certificate has not come."""
        author = self._directory.author(run.log) or self._certify(run)
        if author is None:
            return None
        seq = cursor.next
        while seq < head.count and most > 0:
            entries = self._logs.read(run, seq, min(head.count - seq, most), _READ_BYTES)
            work = sum(work_of(entry.payload or b"") for entry in entries)
            self._spend(work)
            for entry in entries:
                self._admit(run, author, entry)
            seq, most = seq + len(entries), most - work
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

    def _retry(self) -> None:
        while self._released:
            run, seq = self._released.popleft()
            if author := self._directory.author(run.log):
                (entry,) = self._logs.read(run, seq, 1)
                self._spend(work_of(entry.payload or b""))
                self._admit(run, author, entry)

    def _admit(self, run: Run, author: str, entry: Entry) -> None:
        if not entry.position:
            return  # the certificate
        try:
            if entry.erasable and self._erased.get(_mark(run, entry.seq, author)) is not None:
                self._purge.put(run.key + u64(entry.seq), b"")
            elif entry.payload is None:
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
        form, key_id, rest = payloads.split(payload)
        if form == Form.ENVELOPE or (form == Form.TOMBSTONE and not entry.erasable):
            self._add(self._open(run, author, entry.seq, payload), entry.erasable)
        elif entry.erasable:
            raise Malformed("only envelopes may be erasable")
        elif form == Form.GRANT:
            key = self._keyring.take_grant(run.channel, run.log, key_id, rest, self._device.boxes)
            if key:
                self.notices.add(Topic(run.channel, KEYS))
                self._released += self._waiting.release(
                    waiting.for_key(key.channel, key.writer, key.id)
                )
        elif form == Form.ERASURE:
            for log, seq in payloads.decode_erasure(rest):
                self._erase(Run(log, run.channel), seq, author)
        else:
            raise Malformed(f"a payload of form {form} does not belong here")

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
            self._erase(Run(copy.log, copy.channel), copy.seq, copy.author)

    def _erase(self, run: Run, seq: int, author: str) -> None:
        """The mark is for an entry yet to come; the rest undoes one that has."""
        self._spend(1)
        self._erased.put(_mark(run, seq, author), b"")
        if self._directory.author(run.log) != author:
            return
        for entry in self._logs.read(run, seq, 1):
            if entry.erasable:
                self._waiting.forget(run, seq)
                self._purge.put(run.key + u64(seq), b"")
                with suppress(_Early, Malformed):
                    event = self._open(run, author, seq, entry.payload or b"")
                    self._timeline.remove(event.id, run.log, seq)


def _mark(run: Run, seq: int, author: str) -> bytes:
    return run.key + u64(seq) + from_did(author)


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

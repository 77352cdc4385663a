"""A room's edits as they are read from its runs, and the version that they come to.

The document is the valid edits and all that they depend on. So a void edit stays for as long as an
honest one is built on it (rule 14), and otherwise its ops are never even read.

A run is read strictly in order, and stops at an edit whose key has not come: otherwise its writer
could show two members different owners of one actor and seq. It also stops at a key that could not
be passed on from here, since a newcomer could then never follow what is built on it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ... import ext
from ...base.errors import Malformed
from ...ext import Change, Graph, Node
from ..channels import ChannelKey, Cursor, Keyring, knows_basis, payloads
from ..channels.carrying import carried
from ..channels.payloads import HEADER_BYTES, Form
from ..channels.validity import EVERYTHING, Bounds, bounds_in, within
from ..log import UNLIMITED, Entry, LogReader, Run
from ..projections import Snapshot
from ..void import VoidWriting
from .containers import is_container
from .graph import judge

# Of one device in one room, where a change counts as two more. Edits past it are set aside.
MAX_DEVICE_OPS = 1 << 22
CHANGE_OPS = 2
_ACTOR_BYTES = 40
# How much is read between pauses.
_READ_ENTRIES = 10_000
_READ_BYTES = 4 << 20
_READ_OPS = 100_000


class Entered(NamedTuple):
    """One edit as it was read from a log: its Automerge changes, and where they came from."""

    log: bytes
    maker: bytes  # the device whose actors it has
    seq: int
    sent_at: int
    changes: tuple[Change, ...]
    is_carried: bool

    @property
    def head(self) -> bytes:
        return self.changes[-1].hash


class _Displaced(Exception):
    """An earlier entry has turned out to own an actor and seq, so all is to be judged again."""


class Ledger:
    """The edits of one room's document: those that count, that wait, and that are set aside."""

    def __init__(self, room: bytes, logs: LogReader, void: VoidWriting) -> None:
        self._room, self._logs, self._void = room, logs, void
        # By actor and seq: the earliest entry that claims them, and its change's hash.
        self._owners: dict[tuple[bytes, int], tuple[int, bytes]] = {}
        self._start_over()

    def _start_over(self) -> None:
        self.graph = Graph()
        self.version: dict[int, int] = {}
        self.edits: list[Entered] = []
        self.ops = Counter[bytes]()
        self._next: dict[bytes, int] = {}
        self._bounds: dict[bytes, Bounds] = {}
        self._unreadable: list[tuple[bytes, int]] = []
        self._unsound: set[bytes] = set()
        self._dormant: dict[bytes, Change] = {}  # those that nothing valid has needed so far
        self._due: list[Change] = []  # to be judged, the last first
        self._early: dict[bytes, list[Change]] = defaultdict(list)  # by a dependency that they lack
        self._heads: set[bytes] = set()  # of valid edits that are not yet in the version

    @property
    def set_aside(self) -> int:
        unreadable = sum(within(self._bounds.get(log, ()), seq) for log, seq in self._unreadable)
        return unreadable + len(self._heads & self._unsound)

    @property
    def waiting(self) -> int:
        return len(self._heads - self._unsound)

    def missing(self) -> list[bytes]:
        """The changes that others depend on, and that no entry held here has."""
        waiting = {change.hash for listed in self._early.values() for change in listed}
        return sorted(self._early.keys() - waiting - self._unsound)

    def held(self) -> Iterator[tuple[Node, Entered]]:
        """The edits that are in the document."""
        found = ((self.graph.nodes.get(edit.head), edit) for edit in self.edits)
        return ((node, edit) for node, edit in found if node and node.is_in(self.version))

    def wake(self, hash: bytes) -> None:
        """Have a void change judged at the next read."""
        if change := self._dormant.pop(hash, None):
            self._due.append(change)

    def read(self, snapshot: Snapshot) -> bool:
        """Do a little. Returns False once all that has been admitted is in the version."""
        runs = sorted(self._logs.runs_in(self._room))
        kept = {run for run in runs if self._void.keeps_edits(snapshot, self._room, run.log)}
        bounds = {r.log: EVERYTHING if r in kept else bounds_in(snapshot.txn, r) for r in runs}
        if bounds != self._bounds:
            self._bounds, self.version, self._heads = bounds, {}, set()
            for edit in reversed(self.edits):
                if not edit.is_carried and within(bounds.get(edit.log, ()), edit.seq):
                    self._count(edit.head)
        try:
            if self._due or any(self._read(snapshot, run) for run in runs):
                self._judge()
                return True
        except _Displaced:
            self._start_over()
            return True
        return False

    def _count(self, head: bytes) -> None:
        if node := self.graph.nodes.get(head):
            node.join_into(self.version)
        else:
            self._heads.add(head)
            self.wake(head)

    def _read(self, snapshot: Snapshot, run: Run) -> bool:
        start, end = self._next.get(run.log, 0), Cursor.stored(snapshot.txn, run).next
        entries = self._logs.read(run, start, min(end - start, _READ_ENTRIES), _READ_BYTES)
        first = len(self.edits)
        for header, erasable, alike in ext.stretches_of(entries, HEADER_BYTES):
            with suppress(Malformed):
                form, key_id, _ = payloads.split(b"" if erasable or not header else header)
                if form in (Form.EDIT, Form.REEDIT):
                    if not (key := self._key(snapshot, run.log, key_id)):
                        break
                    plaintexts = key.decrypt_many(form, [entry.payload for entry in alike])
                    if form == Form.EDIT:
                        for entry, plaintext in zip(alike, plaintexts, strict=True):
                            self._take(run.log, run.log, entry.seq, plaintext or b"")
                    elif not self._take_again(snapshot, run.log, alike, plaintexts):
                        break
                elif form == Form.CARRIED and not self._take_carried(snapshot, run.log, alike):
                    break
            self._next[run.log] = alike[-1].seq + 1
        for edit in reversed(self.edits[first:]):
            if not edit.is_carried and within(self._bounds[edit.log], edit.seq):
                self._count(edit.head)
        return self._next.get(run.log, 0) > start

    def _key(self, snapshot: Snapshot, log: bytes, key_id: bytes) -> ChannelKey | None:
        key = Keyring(snapshot.txn).key(self._room, log, key_id)
        return key if key and knows_basis(snapshot.txn, key, self._logs.forked) else None

    def _take(self, log: bytes, maker: bytes, seq: int, plaintext: bytes) -> None:
        try:
            self._enter(Entered(log, maker, seq, *ext.read_edit(plaintext), False), log)
        except (Malformed, ValueError):
            self._unreadable.append((log, seq))

    def _take_again(
        self, snapshot: Snapshot, log: bytes, entries: list[Entry], plaintexts: list[bytes | None]
    ) -> bool:
        """Stops at an edit whose maker is not yet known to be of the same owner."""
        owner = snapshot.directory.author(log)
        siblings = {each.device for each in snapshot.directory.certificates(owner)}
        for entry, plaintext in zip(entries, plaintexts, strict=True):
            named = plaintext or log
            if named[:32] not in siblings:
                return False
            self._take(log, named[:32], entry.seq, named[32:])
            self._next[log] = entry.seq + 1
        return True

    def _take_carried(self, snapshot: Snapshot, carrier: bytes, entries: list[Entry]) -> bool:
        for entry in entries:
            with suppress(Malformed, ValueError):
                log, seq, payload = carried(self._room, payloads.split(entry.payload or b"")[2])
                if not (key := self._key(snapshot, log, payloads.split(payload)[1])):
                    return False
                (plaintext,) = key.decrypt_many(Form.EDIT, [payload])
                self._enter(Entered(log, log, seq, *ext.read_edit(plaintext or b""), True), carrier)
            self._next[carrier] = entry.seq + 1
        return True

    def _enter(self, edit: Entered, payer: bytes) -> None:
        """Every claim is noted before any is judged, so that who owns what is a plain minimum."""
        log, maker, seq, _, changes, _ = edit
        if maker != log:
            seq += UNLIMITED  # so that no device can displace what another has itself written
        is_sound, displaces = not is_container(changes[-1]), False
        for change in changes:
            self.ops[payer] += change.length + CHANGE_OPS
            if len(change.actor) == _ACTOR_BYTES and change.actor.startswith(maker):
                name, claim = (change.actor, change.seq), (seq, change.hash)
                owner = self._owners.setdefault(name, claim)
                if claim < owner:
                    self._owners[name] = claim
                if owner[1] != change.hash:
                    is_sound, displaces = False, displaces or claim < owner
            elif not is_container(change):
                is_sound = False
        if displaces:
            raise _Displaced
        if not is_sound or self.ops[payer] > MAX_DEVICE_OPS:
            raise Malformed("an edit is not its device's to make")
        self.edits.append(edit)
        for change in changes:
            if change.hash in self._early:
                self._due.append(change)
            elif change.hash not in self.graph.nodes:
                self._dormant[change.hash] = change

    def _judge(self) -> None:
        graph, due, heads, work = self.graph, self._due, self._heads, 0
        nodes = graph.nodes
        while due and work < _READ_OPS:
            change = due.pop()
            for dep in change.deps:
                if dep not in nodes:
                    self._early[dep].append(change)
                    self.wake(dep)
                    break
            else:
                work += change.length + CHANGE_OPS
                try:
                    node = judge(graph, change)
                except Malformed:
                    self._unsound.add(change.hash)
                    continue
                if change.hash in heads:
                    heads.remove(change.hash)
                    node.join_into(self.version)
                due += self._early.pop(change.hash, ())

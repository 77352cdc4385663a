"""A room's edits as they are read from its runs, and the version that they come to.

The document is the valid edits and all that they depend on. So a void edit stays for as long as an
honest one is built on it (rule 14). A run is read strictly in order, and stops at an edit whose key
has not come: otherwise its writer could show two members different owners of one actor and seq.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ...base import cbor
from ...base.errors import Malformed
from ..channels import Cursor, Keyring, payloads
from ..channels.carrying import carried
from ..channels.envelope import MAX_SENT_AT
from ..channels.payloads import Form
from ..channels.validity import Bounds, bounds_in, within
from ..log import LogReader, Run
from ..projections import Snapshot
from . import changes
from .changes import Change
from .containers import is_container
from .graph import Graph, Node, joined

# Of one device in one room. Edits that would pass it are set aside.
MAX_DEVICE_OPS = 1 << 22
_ACTOR_BYTES = 40
_READ_ENTRIES = 2000
_READ_BYTES = 1 << 20


class Entered(NamedTuple):
    """An edit whose changes are all sound."""

    log: bytes
    seq: int
    sent_at: int
    hashes: list[bytes]
    is_carried: bool


class _NoKey(Exception):
    pass


class _Displaced(Exception):
    """An earlier entry has turned out to own an actor and seq, so all is to be judged again."""


class Ledger:
    def __init__(self, room: bytes, logs: LogReader) -> None:
        self._room, self._logs = room, logs
        # By actor and seq: the earliest entry that claims them, and its change's hash.
        self._owners: dict[tuple[bytes, int], tuple[int, bytes]] = {}
        self._start_over()

    def _start_over(self) -> None:
        self.graph = Graph()
        self.version: dict[int, int] = {}
        self.edits: list[Entered] = []
        self.set_aside: set[tuple[bytes, int]] = set()
        self.carried: set[tuple[bytes, int, bytes]] = set()
        self.ops = Counter[bytes]()
        self._next: dict[bytes, int] = {}
        self._bounds: dict[bytes, Bounds] = {}
        self._locked: list[tuple[bytes, int, bytes]] = []  # carried edits whose keys have not come
        self._early: dict[bytes, list[Change]] = defaultdict(list)  # by a dependency that they lack
        self._unfinished: dict[bytes, list[Entered]] = defaultdict(list)  # by their last change
        self._sources: dict[bytes, tuple[bytes, int]] = {}  # of changes not yet judged
        self._unsound: set[bytes] = set()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._unfinished.values()))

    def missing(self) -> list[bytes]:
        """The changes that others depend on, and that no entry held here has."""
        return sorted(self._early.keys() - self._sources.keys() - self._unsound)

    def is_valid(self, edit: Entered) -> bool:
        return not edit.is_carried and within(self._bounds.get(edit.log, ()), edit.seq)

    def read(self, snapshot: Snapshot) -> bool:
        """Read a little of what has been admitted. Returns False once there is no more."""
        runs = sorted(self._logs.runs_in(self._room))
        bounds = {run.log: bounds_in(snapshot.txn, run) for run in runs}
        if bounds != self._bounds:
            self._bounds = bounds
            tips = (self.graph.nodes[e.hashes[-1]] for e in self.edits if self.is_valid(e))
            self.version = joined(tip.version for tip in tips)
        keyring = Keyring(snapshot.txn)
        try:
            locked, self._locked = self._locked, []
            for edit in locked:
                self._take_carried(keyring, *edit)
            return any(self._read(keyring, r, Cursor.stored(snapshot.txn, r).next) for r in runs)
        except _Displaced:
            self._start_over()
            return True

    def _read(self, keyring: Keyring, run: Run, end: int) -> bool:
        start = self._next.get(run.log, 0)
        for entry in self._logs.read(run, start, min(end - start, _READ_ENTRIES), _READ_BYTES):
            try:
                form, _, rest = payloads.split(payload := entry.payload or b"")
                if form == Form.EDIT and not entry.erasable:
                    self._take(keyring, run.log, entry.seq, payload, is_carried=False)
                elif form == Form.CARRIED and not entry.erasable:
                    self._take_carried(keyring, *carried(self._room, rest))
            except _NoKey:
                break
            except Malformed:
                pass
            self._next[run.log] = entry.seq + 1
        return self._next.get(run.log, 0) > start

    def _take_carried(self, keyring: Keyring, log: bytes, seq: int, payload: bytes) -> None:
        try:
            with suppress(Malformed):
                if payloads.split(payload)[0] == Form.EDIT:
                    self._take(keyring, log, seq, payload, is_carried=True)
        except _NoKey:
            self._locked.append((log, seq, payload))

    def _take(
        self, keyring: Keyring, log: bytes, seq: int, payload: bytes, *, is_carried: bool
    ) -> None:
        if (key := keyring.key(self._room, log, payloads.split(payload)[1])) is None:
            raise _NoKey
        try:
            sent_at, listed = cbor.array(cbor.decode(key.decrypt(payload)), 2)
            cbor.uint(sent_at, MAX_SENT_AT + 1)
            parsed = [changes.decode(cbor.blob(raw)) for raw in cbor.array(listed, 1, len(payload))]
            if is_container(parsed[-1]):
                raise Malformed("an edit does not end in a change of its author's")
            for change in parsed:
                if not is_container(change):
                    self._claim(log, seq, change, is_carried)
        except Malformed:
            self.set_aside.add((log, seq))
            return
        edit = Entered(log, seq, sent_at, [change.hash for change in parsed], is_carried)
        if is_carried:
            self.carried.add((log, seq, edit.hashes[-1]))
        self._unfinished[edit.hashes[-1]].append(edit)
        for change in parsed:
            self._sources[change.hash] = log, seq
            self._offer(change)

    def _claim(self, log: bytes, seq: int, change: Change, is_carried: bool) -> None:
        if len(change.actor) != _ACTOR_BYTES or not change.actor.startswith(log):
            raise Malformed("a change's actor is not its device's")
        name, claim = (change.actor, change.seq), (seq, change.hash)
        owner = self._owners.setdefault(name, claim)
        if claim < owner:
            self._owners[name] = claim
            if owner[1] != change.hash:
                raise _Displaced
        elif owner[1] != change.hash:
            raise Malformed("an earlier entry owns that actor and seq")
        if not is_carried:
            self.ops[log] += change.length
            if self.ops[log] > MAX_DEVICE_OPS:
                raise Malformed("a device has written more than a document takes")

    def _offer(self, first: Change) -> None:
        nodes, stack = self.graph.nodes, [first]
        while stack:
            change = stack.pop()
            if lacking := next((dep for dep in change.deps if dep not in nodes), None):
                self._early[lacking].append(change)
                continue
            source = self._sources.pop(change.hash, None)
            try:
                node = nodes.get(change.hash) or self.graph.add(change)
            except Malformed:
                self._unsound.add(change.hash)
                self._unfinished.pop(change.hash, None)
                self.set_aside.update([source] if source else [])
                continue
            for edit in self._unfinished.pop(change.hash, ()):
                self._enter(edit, node)
            stack += self._early.pop(change.hash, ())

    def _enter(self, edit: Entered, node: Node) -> None:
        self.edits.append(edit)
        if self.is_valid(edit):
            self.version = joined((self.version, node.version))

    def held(self) -> Iterator[Entered]:
        """The edits that are in the document."""
        return (e for e in self.edits if self.graph.nodes[e.hashes[-1]].is_in(self.version))

"""Which entries of each run count, given every revocation, act and cut that is held.

The answer is a run's bounds: the stretches of sequence numbers that are not void. An entry is void
past the cut of its revoked device. In a room it is also void unless it is written under a seat that
covers it: a run says which seat, from there on, in an entry of its own.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from ...base import cbor
from ...base.errors import Malformed
from ...crypto import Revocation, from_did
from ..database import Txn, u64
from ..log import UNLIMITED, LogReader, Run
from . import acts
from .cuts import Ladder, check_cut
from .directory import Directory
from .ids import Channel, Kind, chat_of, is_room, room_of
from .roster import Written, evaluate, roster_in

# (from, up to) in ascending order.
Bounds = tuple[tuple[int, int], ...]
EVERYTHING: Bounds = ((0, UNLIMITED),)
# Of one run. Later ones are skipped.
MAX_CITATIONS = 1024


def within(bounds: Bounds, seq: int) -> bool:
    for start, end in bounds:  # noqa: SIM110  (a generator costs more than all the rest)
        if start <= seq < end:
            return True
    return False


def outside(bounds: Bounds, other: Bounds, below: int) -> Iterator[range]:
    """What is within the first and not within the second."""
    edges = sorted({below, *(edge for pair in (*bounds, *other) for edge in pair if edge < below)})
    for start, end in pairwise(edges):
        if within(bounds, start) and not within(other, start):
            yield range(start, end)


def bounds_in(txn: Txn, run: Run) -> Bounds:
    if row := txn["bounds"].get(run.key):
        return tuple(map(tuple[int, int], cbor.decode_trusted(row)))
    return () if is_room(run.channel) else EVERYTHING


def note_withdrawn(txn: Txn, run: Run, start: int, end: int) -> None:
    """These entries counted here once. That is this node's own past, which a rebuild keeps."""
    txn["withdrawn"].put(run.key + u64(start) + u64(end), b"")


def was_withdrawn(txn: Txn, run: Run, seq: int) -> bool:
    stretches = txn["withdrawn"].under(run.key).scan(u64(seq + 1), reverse=True)
    return any(u64(seq) < key[8:] for key, _ in stretches)


def seat_at(txn: Txn, run: Run, seq: int) -> bytes | None:
    """The seat under which an entry was written."""
    last = txn["citations"].under(run.key).last(u64(seq))
    return last[1] if last else None


def cited_in(txn: Txn, run: Run) -> bytes | None:
    """The seat under which the run's next entry would be written."""
    return seat_at(txn, run, UNLIMITED)


def acts_in(txn: Txn, run: Run) -> list[int]:
    """Their sequence numbers."""
    return [int.from_bytes(key) for key in txn["acts"].under(run.channel + run.log).keys()]  # noqa: SIM118


def revoked_from(txn: Txn, logs: LogReader, run: Run, author: str) -> int:
    """How many entries of the run its device's revocation leaves, if there is one."""
    cuts = Directory(txn).cuts(author, run.log)
    return Ladder(txn, logs).reach(cuts).get(run.key, 0) if cuts else UNLIMITED


def count_void(txn: Txn, logs: LogReader, owner: str, device: bytes) -> int:
    """How many entries that are held of a device are past its revocation."""
    if not (cuts := Directory(txn).cuts(owner, device)):
        return 0
    reach = Ladder(txn, logs).reach(cuts)
    return sum(logs.head(run).count - reach.get(run.key, 0) for run in logs.runs_of(device))


class Validity:
    """One transaction's worth of changes. Tell it what came, then `revise`."""

    def __init__(self, txn: Txn, logs: LogReader, spend: Callable[[int], None]) -> None:
        self._txn, self._logs, self._spend = txn, logs, spend
        self._directory, self._ladder = Directory(txn), Ladder(txn, logs)
        self._acts, self._citations, self._closing = txn["acts"], txn["citations"], txn["closing"]
        self._to_climb: set[Run] = set()
        self._rooms: set[bytes] = set()
        self._runs: set[Run] = set()
        # The rooms whose rosters have changed, or in which a device has taken its seat.
        self.reseated: set[bytes] = set()

    def take_revocation(self, run: Run, author: str, rest: bytes) -> None:
        revocation = Revocation.decode(rest)
        if revocation.owner != from_did(author) or run.channel != Channel.public(author).id:
            raise Malformed("a revocation is not in its owner's public channel")
        check_cut(revocation.cut)
        if self._directory.revoke(revocation):
            runs = [r for r in self._logs.runs_of(revocation.device) if self._author(r) == author]
            self._ladder.add(revocation.cut, runs)
            self._to_climb.update(runs)
            self._unsettle(*runs)

    def take_act(self, run: Run, seq: int, rest: bytes) -> None:
        rows, act = self._acts.under(run.channel + run.log), acts.decode(rest)
        if rows.get(u64(seq)):
            return
        last = rows.last()
        count = int.from_bytes(last[1][:8]) + 1 if last else 1
        if run.channel[0] != Kind.ROOM or count > acts.MAX_ACTS:
            raise Malformed("an act is out of place, or is one too many")
        rows.put(u64(seq), u64(count) + rest)
        self._rooms.add(run.channel)
        if isinstance(act, acts.Close):
            self._closing.put(run.channel + from_did(act.member), b"+")
            runs = [r for r in self._runs_in(run.channel) if self._author(r) == act.member]
            self._ladder.add(act.cut, runs)
            self._to_climb.update(runs)

    def take_citation(self, run: Run, seq: int, seat: bytes) -> None:
        rows = self._citations.under(run.key)
        if rows.get(u64(seq)) or cited_in(self._txn, run) == seat:
            return
        if not is_room(run.channel) or len(rows.keys()) >= MAX_CITATIONS:
            raise Malformed("a seat is cited out of place, or once too often")
        rows.put(u64(seq), cbor.blob(seat, acts.SEAT_BYTES))
        self.reseated.add(room_of(run.channel))
        self._runs.add(run)

    def grew(self, run: Run, author: str) -> None:
        """The run may have reached a rung."""
        if self._directory.is_revoked(author, run.log):
            self._to_climb.add(run)
            self._runs.add(run)
        elif self._closing.get(room_of(run.channel) + from_did(author)):
            self._to_climb.add(run)

    def _author(self, run: Run) -> str | None:
        return self._directory.author(run.log)

    def _runs_in(self, room: bytes) -> list[Run]:
        return [*self._logs.runs_in(room), *self._logs.runs_in(chat_of(room))]

    def _unsettle(self, *runs: Run) -> None:
        self._runs.update(runs)
        self._rooms.update(room_of(run.channel) for run in runs if is_room(run.channel))

    @property
    def is_settled(self) -> bool:
        """Whether nothing has come that `revise` would look at."""
        return not (self._to_climb or self._rooms or self._runs)

    def revise(self) -> list[tuple[Run, Bounds, Bounds]]:
        """Each run whose bounds have changed, with the old and the new."""
        self._unsettle(*(r for r in sorted(self._to_climb) if self._ladder.climb(r, self._spend)))
        for room in sorted(self._rooms):
            roster = evaluate(room, self._written(room), self._ladder.reach)
            if roster and roster.encode() != self._txn["rosters"].get(room):
                self._txn["rosters"].put(room, roster.encode())
                self.reseated.add(room)
                self._runs.update(self._runs_in(room))
        changes: list[tuple[Run, Bounds, Bounds]] = []
        for run in sorted(self._runs):
            before, after = bounds_in(self._txn, run), self._bounds(run)
            if before != after:
                self._txn["bounds"].put(run.key, cbor.encode(after))
                changes.append((run, before, after))
        self._to_climb, self._rooms, self._runs = set(), set(), set()
        return changes

    def _written(self, room: bytes) -> list[Written]:
        found: list[Written] = []
        for run in sorted(self._logs.runs_in(room)):
            if author := self._author(run):
                limit = revoked_from(self._txn, self._logs, run, author)
                for key, row in self._acts.under(room + run.log).scan():
                    self._spend(1)
                    seq = int.from_bytes(key)
                    found.append(Written(run.log, seq, author, acts.decode(row[8:]), seq >= limit))
        return found

    def _bounds(self, run: Run) -> Bounds:
        author = self._author(run)
        limit = revoked_from(self._txn, self._logs, run, author) if author else UNLIMITED
        if not is_room(run.channel):
            return ((0, limit),)
        roster = roster_in(self._txn, room_of(run.channel))
        cited = [(int.from_bytes(k), seat) for k, seat in self._citations.under(run.key).scan()]
        bounds: list[tuple[int, int]] = []
        for (start, id), (end, _) in pairwise([*cited, (UNLIMITED, b"")]):
            if roster and (seat := roster.seats.get(id)) and seat.member == author:
                cut = UNLIMITED if seat.cut is None else seat.cut.get(run.key, 0)
                if start < (end := min(end, limit, cut)):
                    bounds.append((start, end))
        return tuple(bounds)

"""Reading the logs: entries, holdings, batches and proofs. Nothing damaged is ever returned."""

import heapq
import logging
from bisect import bisect_left
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby, islice

import trio

from ... import ext
from ...base.errors import Invalid, Malformed, NotFound, StoreFailed
from ...base.listeners import Listeners
from ...crypto import SigningKey
from ..database import Database
from .audit import StoredRun
from .batch import BATCH_BYTES, MAX_ENTRIES, Batch
from .checkpoint import Checkpoint
from .damage import MISFILED, MISSING, UNPROVED, Damage, Damaged
from .forks import Claim, Fork
from .heads import read_heads
from .proofs import check_consistency, prove_consistency
from .runs import EMPTY, UNLIMITED, Head, Holdings, Quota, Run, Span

MAX_LACKING_RANGES = 64
_PAGE = 256
_NO_LIMIT = Quota()

logger = logging.getLogger("kithmesh.store")


class LogReader:
    """What is on disk. Heads are kept in memory and move only after their commit (rule 1)."""

    def __init__(self, database: Database, key: SigningKey) -> None:
        self._database = database
        self.heads: dict[Run, Head] = {}
        self.latest: dict[bytes, Checkpoint] = {}
        # A fork's evidence, or None for a key that this home retired without one.
        self.stops: dict[bytes, Fork | None] = {}
        self._by_channel: dict[bytes, list[Run]] = {}
        self._added: dict[Run, Span] = {}  # by the last commit, if it was small
        self._by_log: dict[bytes, list[Run]] = {}
        # What is known to be wrong with each run, and the logs that have yet to be looked into.
        self.damage: dict[Run, list[Damage]] = {}
        self.suspects: set[bytes] = set()
        # Told on any thread, when there is a new suspect.
        self.suspect_listeners = Listeners[[]]()
        heads, misfiled = read_heads(database, key)
        self._misfiled: set[Run] = misfiled
        self.needs_rewriting = bool(misfiled)
        for run, head in heads.items():
            self._move(run, head)
        self.suspect(run.log for run in self._misfiled)
        with database.read() as txn:
            for log, value in txn["stops"].scan():
                fork = _evidence(value)
                self.stops[fork.log if fork else log] = fork

    def _move(self, run: Run, head: Head) -> None:
        if head is EMPTY:
            self._forget(run)
            return
        if run not in self.heads:
            self._by_channel.setdefault(run.channel, []).append(run)
            self._by_log.setdefault(run.log, []).append(run)
        self.heads[run] = head
        if head.checkpoint.size >= self.latest.get(run.log, head.checkpoint).size:
            self.latest[run.log] = head.checkpoint

    def _forget(self, run: Run) -> None:
        self.damage.pop(run, None)
        if self.heads.pop(run, None):
            for index, key in ((self._by_channel, run.channel), (self._by_log, run.log)):
                index[key].remove(run)
                if not index[key]:
                    del index[key]
            if run.log not in self._by_log:
                del self.latest[run.log]

    @property
    def database(self) -> Database:
        return self._database

    def known_damage(self) -> list[Damage]:
        return [damage for _, found in sorted(self.damage.copy().items()) for damage in found]

    async def survey(self, runs: Iterable[Run] | None = None) -> list[Damage]:
        """Like `verify`, but other tasks go on meanwhile."""
        damage: list[Damage] = []
        for _, found in self.audit(runs):
            damage += found
            await trio.lowlevel.checkpoint()
        return damage

    async def check_whole(self, runs: Iterable[Run] | None = None) -> None:
        """Raise if any of these runs is damaged, before an answer begins that needs them all."""
        for damage in await self.survey(runs):
            raise damage.error()

    def suspect(self, logs: Iterable[bytes]) -> None:
        if new := set(logs) - self.suspects:
            self.suspects |= new
            self.suspect_listeners.tell()

    def _note(self, run: Run, found: list[Damage]) -> None:
        before = self.damage.get(run)
        if found:
            self.damage[run] = found
            if found != before:
                self.suspect([run.log])
            if not before:
                logger.warning("%s", found[0].error())
        elif self.damage.pop(run, None):
            logger.warning("%s was damaged, and is whole again", before and before[0].place)

    def _refusal(self, damage: Damage) -> Damaged:
        if damage.run not in self.damage:
            self._note(damage.run, [damage])
        return damage.error()

    @contextmanager
    def _read(self, run: Run, seq: int) -> Generator[StoredRun]:
        try:
            with self._database.read() as txn:
                yield StoredRun(txn, run)
        except Damaged:
            raise
        except StoreFailed as error:
            raise self._refusal(Damage(run, seq, None, MISSING)) from error

    def _span(self, run: Run, first: int, most: int, about_bytes: int) -> tuple[Span, bytes]:
        with self._read(run, first) as stored:
            span, leaves, damage = stored.read(first, most, about_bytes)
        if damage:
            raise self._refusal(damage)
        return span, leaves

    def head(self, run: Run) -> Head:
        return self.heads.get(run, EMPTY)

    @property
    def forked(self) -> set[bytes]:
        return {log for log, fork in self.stops.items() if fork}

    @property
    def given_up(self) -> set[bytes]:
        """Those of the forked logs that their writers stopped because they were damaged."""
        return {log for log, fork in self.stops.items() if fork and fork.is_declared}

    def runs_in(self, channel: bytes) -> list[Run]:
        return list(self._by_channel.get(channel, ()))

    def runs_of(self, log: bytes) -> list[Run]:
        return list(self._by_log.get(log, ()))

    def checkpoint(self, log: bytes) -> Checkpoint:
        if log not in self.latest:
            raise NotFound("nothing of that log is held here")
        if self.latest[log].root == EMPTY.checkpoint.root:
            raise self._unproved(log)
        return self.latest[log]

    def _unproved(self, log: bytes) -> Damaged:
        run = max(self.runs_of(log), key=lambda run: self.heads[run].end)
        head = self.heads[run]
        return self._refusal(Damage(run, head.count - 1, head.end - 1, UNPROVED))

    def holdings(self, run: Run, most: int = UNLIMITED) -> Holdings:
        """As if no more than `most` entries were held."""
        head = self.head(run)
        if most < head.count:
            leaf = EMPTY.leaf
            # The connection must go on, since it may be the one that heals the entry.
            with suppress(Damaged):
                leaf = self.leaves(run, most - 1, 1) if most else leaf
            return Holdings(head.first, most, leaf, ())
        ranges: list[tuple[int, int]] = []
        if head.lacking:
            with self._database.read() as txn:
                rows = islice(txn["lacking"].under(run.key).scan(), MAX_ENTRIES)
                seqs = (int.from_bytes(key) for key, _ in rows)
                stretches = groupby(enumerate(seqs), lambda pair: pair[1] - pair[0])
                for _, stretch in islice(stretches, MAX_LACKING_RANGES):
                    found = list(stretch)
                    ranges.append((found[0][1], len(found)))
        return Holdings(head.first, head.count, head.leaf, tuple(ranges))

    def read(
        self, run: Run, first: int = 0, most: int = UNLIMITED, about_bytes: int = UNLIMITED
    ) -> list[ext.Entry]:
        """Entries by sequence number. `about_bytes` ends the read early, but after one at least."""
        most = min(most, self.head(run).count - first)
        if most <= 0:
            return []
        return self._span(run, first, most, about_bytes)[0].entries()

    def read_new(self, run: Run, first: int, most: int, about_bytes: int) -> list[ext.Entry]:
        """As `read`. Entries that have just been committed are still at hand, and known sound."""
        added = self._added.get(run)
        if added and added.first == first and added.length <= most:
            return added.entries()
        return self.read(run, first, most, about_bytes)

    def leaves(self, run: Run, first: int, most: int) -> bytes:
        """The joined leaf hashes of one or more entries that are held."""
        return self._span(run, first, min(most, self.head(run).count - first), BATCH_BYTES)[1]

    def scan(self, log: bytes, position: int = 0) -> Iterator[tuple[bytes, ext.Entry]]:
        """(channel, entry) of all that is held of a log, in the log's order."""

        def walk(run: Run) -> Iterator[tuple[bytes, ext.Entry]]:
            seq = self._seek(run, position)
            while entries := self.read(run, seq, _PAGE, about_bytes=1):
                yield from ((run.channel, entry) for entry in entries)
                seq += len(entries)

        return heapq.merge(*map(walk, self.runs_of(log)), key=lambda item: item[1].position)

    def _seek(self, run: Run, position: int) -> int:
        """The sequence number of the first entry at or after a position of the log."""
        if not position or position >= self.heads[run].end:
            return position and self.heads[run].count
        seqs = range(self.heads[run].count)
        return bisect_left(seqs, position, key=lambda seq: self.read(run, seq, 1)[0].position)

    def batch(self, run: Run, first: int, limit: Quota = _NO_LIMIT) -> Batch | None:
        """Entries from `first` within the limit, after the one before as an anchor.

        With no room for any, that is the anchor alone; or None, at the start of the run.
        It ends before a damaged entry, and is proved here before anyone is sent it.
        """
        head = self.heads[run]
        most = max(0, min(limit.entries, MAX_ENTRIES - 1, head.count - first))
        with self._read(run, first) as stored:
            with suppress(KeyError, ValueError):
                return stored.batch(head.checkpoint, first, Quota(most, limit.bytes))
            # Only now is each entry compared with the tree, to find which one is damaged.
            start = max(0, first - 1)
            sound, _, damage = stored.read(start, first - start + most, BATCH_BYTES)
            if damage and damage.seq <= first:
                raise self._refusal(damage)
            with suppress(KeyError, ValueError):
                most = start + sound.length - first
                return stored.batch(head.checkpoint, first, Quota(most, limit.bytes))
            raise self._refusal(Damage(run, start, None, UNPROVED, sound.length))

    def batches(self, run: Run, most: int = UNLIMITED) -> Iterator[Batch]:
        """All that is held of a run now."""
        first, count = 0, min(most, self.head(run).count)
        while first < count and (batch := self.batch(run, first, Quota(count - first))):
            yield batch
            first = batch.next

    def _checkpoints(self, log: bytes) -> list[Checkpoint]:
        signed = {self.checkpoint(log), *(self.heads[run].checkpoint for run in self.runs_of(log))}
        return sorted(signed, key=lambda checkpoint: -checkpoint.size)

    def prove_inclusion(self, log: bytes, position: int) -> Claim:
        """A leaf with its proof, under the newest checkpoint for which one can be given here."""
        with self._database.read() as txn:
            claim = Claim.prove(
                ext.Nodes(log, txn["tiles"].get), self._checkpoints(log), 0, position
            )
        if claim is None:
            if any(entry.position == position for _, entry in islice(self.scan(log, position), 1)):
                raise self._unproved(log)
            raise NotFound(f"entry {position} of that log is not held here")
        return claim

    def prove_consistency(self, log: bytes, old_size: int) -> tuple[Checkpoint, list[bytes]]:
        """That the newest checkpoint extends the tree of `old_size` entries."""
        latest = self.checkpoint(log)
        if not 0 < old_size <= latest.size:
            raise Invalid(f"the old size must be from 1 to {latest.size}")
        with self._database.read() as txn:
            try:
                nodes = ext.Nodes(log, txn["tiles"].get)
                proof, old_root = (
                    prove_consistency(nodes, old_size, latest.size),
                    nodes.root(0, old_size),
                )
                check_consistency(old_root, old_size, latest.root, latest.size, proof)
            except KeyError:
                raise NotFound("too little of that log is held here: ask its device") from None
            except (ValueError, Malformed):
                raise self._unproved(log) from None
        return latest, proof

    def verify(self) -> list[Damage]:
        """What is wrong with the stored logs; nothing, if they are sound."""
        return [damage for _, found in self.audit() for damage in found]

    def audit(self, runs: Iterable[Run] | None = None) -> Iterator[tuple[int, list[Damage]]]:
        """Check every stored byte, yielding how many entries were read and what was wrong."""
        for run in list(self.heads if runs is None else runs):
            seq, goal, all_found = 0, self.head(run).count, list[Damage]()
            if run in self._misfiled:
                all_found.append(Damage(run, max(0, goal - 1), None, MISFILED))
                yield 0, all_found.copy()
            while seq < min(goal, (head := self.head(run)).count):
                count, found = self._audit(run, head, seq)
                seq, all_found = seq + count, all_found + found
                yield count, found
            self._note(run, all_found)

    def _audit(self, run: Run, head: Head, seq: int) -> tuple[int, list[Damage]]:
        try:
            with self._database.read() as txn:
                return StoredRun(txn, run).audit(head, seq)
        except StoreFailed:
            return head.count - seq, [Damage(run, seq, None, MISSING, head.count - seq)]


def _evidence(row: bytes) -> Fork | None:
    """None also if it is damaged: peers who know of the fork then send it again."""
    with suppress(Malformed):
        (fork := Fork.decode(row)).check()
        return fork
    return None

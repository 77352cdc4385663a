"""Mending damaged logs: from what the file itself still holds, and from others' copies.

It fetches nothing. `sync/healing.py` asks peers, and decides when to try what.
"""

import hashlib
import logging
from collections.abc import Awaitable, Callable, Container
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from typing import TypeVar

import trio

from ... import ext
from ...base.errors import StoreFailed
from .audit import StoredRun
from .batch import Verified
from .commit import Commit
from .damage import (
    AWAITED,
    CHANGED,
    MISFILED,
    ONE_BIT,
    SEVERAL_BITS,
    UNPROVED,
    Damage,
    Damaged,
    flips,
)
from .logs import Logs
from .repair import Repair
from .runs import UNLIMITED, Run, Span

# The changes that are tried on each byte of a payload, and up to what length. That costs the square
# of the length: at most about ten seconds, and two more.
_CORRECTED = {ONE_BIT: 64 << 10, SEVERAL_BITS: 2 << 10}
# In the table `damaged`, beside the logs that are: what the file was last rewritten for.
_REWRITTEN = b"rewritten"

T = TypeVar("T")

logger = logging.getLogger("kithmesh.store")


def _none_erased(run: Run, entries: list[ext.Entry]) -> Container[int]:
    return ()


class Mender:
    """Repairs damage to one file of logs, from what is left there or from a peer's copy."""

    def __init__(
        self,
        logs: Logs,
        exclusive: Callable[[], AbstractAsyncContextManager[object]] = nullcontext,
        erased: Callable[[Run, list[ext.Entry]], Container[int]] = _none_erased,
    ) -> None:
        self.logs, self._exclusive, self._erased = logs, exclusive, erased
        self._mending = trio.Lock()
        self._recorded: set[bytes] = set()
        with suppress(StoreFailed), logs.database.read() as txn:
            self._recorded = {key for key, _ in txn["damaged"].scan() if key != _REWRITTEN}
        logs.suspects |= self._recorded

    async def record(self) -> None:
        """Note on disk which logs are in doubt, so that the next start looks at them at once."""
        doubted = self.logs.suspects | {run.log for run in self.logs.damage}

        def change(commit: Commit) -> None:
            table = commit.txn["damaged"]
            for key in self._recorded - doubted if doubted else table.keys():
                table.delete(key)
            table.put_many((log, b"") for log in sorted(doubted))

        if doubted != self._recorded:
            with suppress(StoreFailed):  # a scrub finds it again
                await self.logs.change(change)
                self._recorded = doubted

    async def mend(self) -> None:
        """Find what is wrong with the logs in doubt, and mend all that takes no other copy."""
        async with self._mending:
            if not (doubted := set(self.logs.suspects)):
                return
            await self.record()
            runs = [run for log in sorted(doubted) for run in self.logs.runs_of(log)]
            try:
                damage = await self.logs.survey(runs)
                for step in (self._rewrite, self._retile, self._regrow):
                    if await step([each for each in damage if each.problem != AWAITED]):
                        damage = await self.logs.survey(runs)
            except StoreFailed as error:
                logger.error("the damaged logs cannot be mended: %s", error)
            self.logs.suspects -= doubted
            await self.record()
            # What one damaged entry held up may be about any other run.
            self.logs.announce(set(self.logs.heads))

    async def retrying(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do work, and if damage refuses it, mend what can be at once and do it again."""
        try:
            return await work()
        except Damaged:
            await self.mend()
        return await work()

    async def _rewrite(self, damage: list[Damage]) -> bool:
        """Once, for damage that may be in a key or a page and not within one entry."""
        logs = self.logs
        wide = [(d.run, d.seq) for d in damage if (d.problem, d.length) != (CHANGED, 1)]
        if not wide and not logs.needs_rewriting:
            return False
        reason = hashlib.sha256(repr(wide).encode()).digest()
        with suppress(StoreFailed), logs.database.read() as txn:
            if not logs.needs_rewriting and txn["damaged"].get(_REWRITTEN) == reason:
                return False
        try:
            async with self._exclusive(), logs.rewriting() as fresh:
                with fresh.write() as txn:
                    txn["damaged"].put(_REWRITTEN, reason)
        except StoreFailed as error:
            logger.error("the damaged file cannot be rewritten: %s", error)
            return False
        return True

    async def _repair(self, run: Run, how: Callable[[Repair], None]) -> None:
        await self.logs.change(lambda commit: how(Repair(commit, run)), UNLIMITED)

    async def _retile(self, damage: list[Damage]) -> bool:
        for each in damage:
            how = Repair.refile if each.problem == MISFILED else Repair.retile
            await self._repair(each.run, partial(how, damage=each))
        return bool(damage)

    async def _regrow(self, damage: list[Damage]) -> bool:
        for run in {each.run.log: each.run for each in damage}.values():
            await self._repair(run, Repair.regrow)
        return bool(damage)

    async def take(self, verified: Verified) -> None:
        """Mend a damaged run from a batch of it, which adds no entry. Call `mend` afterwards."""
        run, span = verified.batch.run, verified.batch.span
        damage = self.logs.damage.get(run, [])
        if any(
            each.problem == UNPROVED or (each.seq < verified.batch.next and span.first < each.stop)
            for each in damage
        ):
            erased = self._erased(run, entries := span.entries())
            absent = [entry.seq for entry in entries if entry.payload is None]
            # What is left of a payload is worth more than its hash, which is about to replace it.
            for each in damage:
                if each.is_of_entries and any(each.seq <= seq < each.stop for seq in absent):
                    await self._correct(each)
            await self._repair(run, partial(Repair.take, verified=verified, erased=erased))
            self.logs.suspects.add(run.log)

    async def correct(self) -> None:
        """With no other copy: try each single bit of what is damaged, against the signed tree."""
        tried = set[tuple[Run, int, str]]()
        while due := [each for each in self.logs.known_damage() if _name(each) not in tried]:
            for damage in due:
                tried.add(_name(damage))
                await self._correct(damage)
                self.logs.suspects.add(damage.run.log)
            await self.mend()

    async def _correct(self, damage: Damage) -> None:
        run, seq = damage.run, damage.seq
        if damage.problem == UNPROVED:
            await self._repair(run, partial(Repair.correct_proof, damage=damage))
        elif damage.problem != AWAITED:
            await self._repair(run, partial(Repair.correct_header, seq=seq))
            with suppress(ValueError, StoreFailed):
                with self.logs.database.read() as txn:
                    stored = StoredRun(txn, run)
                    span = stored.packs.read(seq, 1)
                    leaf = not stored.entry(seq) and stored.leaf(span.entries()[0].position)
                if leaf and (entry := await trio.to_thread.run_sync(_search, run, span, leaf)):
                    await self._repair(run, partial(Repair.put, entry=entry))

    def awaited(self) -> list[Damage]:
        """The payloads that have yet to come again, of those that no cut takes away."""
        cuts, damage = self.cuts(), self.logs.known_damage()
        return [each for each in damage if each.seq < cuts.get(each.run, UNLIMITED)]

    def remains(self, run: Run, seq: int) -> ext.Entry | None:
        """A damaged entry as it is stored, if it still parses."""
        with suppress(ValueError, StoreFailed), self.logs.database.read() as txn:
            return StoredRun(txn, run).packs.entry(seq)
        return None

    def cuts(self) -> dict[Run, int]:
        """For each run that cannot be proved to its end, how many entries can."""
        unprovable = (each for each in self.logs.known_damage() if each.problem != AWAITED)
        return {each.run: each.seq for each in sorted(unprovable, key=lambda each: -each.seq)}

    async def cut(self) -> None:
        """Forget each damaged run from its first damaged entry on. None may be the own log's."""
        cuts = self.cuts()
        for run in list(self.logs.damage):
            count = cuts.get(run, self.logs.head(run).count)
            await self._repair(run, partial(Repair.cut, count=count))
            await self.logs.survey([run])
        await self.record()


def _name(damage: Damage) -> tuple[Run, int, str]:
    return damage.run, damage.seq, damage.problem


def _search(run: Run, span: Span, leaf: bytes) -> ext.Entry | None:
    """The entry with this leaf, if it is one byte of payload away from the span's only one."""
    (entry,) = span.entries()
    length = len(entry.digest if entry.payload is None else entry.payload)
    for masks in (masks for masks, most in _CORRECTED.items() if length <= most):
        for records in flips(span.records, len(span.records) - length, masks=masks):
            trio.from_thread.check_cancelled()
            if ext.hash_leaves(run.channel, span.first, records) == leaf:
                return span._replace(records=records).entries()[0]
    return None

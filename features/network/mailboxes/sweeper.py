"""Obeying erasures and revocations at a mailbox, and freeing what all recipients have.

Only payloads go. Their entries stay, so that every proof holds, and a device that comes later sees
what it lacks, for which the mailbox then asks the author again. Nothing here is saved:
each device states its holdings on every connection.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

import trio

from ....base.errors import KithError, Malformed
from ....crypto import Revocation
from ....store import Kind, Logs, Run
from ....store.channels import PUBLISHED
from ....store.channels.directory import MAX_REVOKED
from ....store.channels.payloads import Form, decode_erasure, split
from ....store.log import MAX_ENTRIES, Damaged, Holdings
from .registry import Registry, RunRules

_STRIDE, _STRIDE_BYTES = 512, 1 << 20
# Runs that are looked at between two turns of the event loop, and freed in one commit.
_RUNS = 16


class Sweeper:
    """Goes through the runs that have changed, and frees the payloads that are needed no more."""

    def __init__(self, registry: Registry, logs: Logs, on_revoked: Callable[[bytes], None]) -> None:
        self._registry, self._logs, self._on_revoked = registry, logs, on_revoked
        self.due = set(logs.heads)
        self.holdings: dict[Run, dict[bytes, int]] = defaultdict(dict)  # by device
        self._read: dict[Run, int] = {}
        self._freed: dict[Run, int] = {}
        self._wanted: dict[Run, Holdings] = {}

    def heard(self, device: bytes, run: Run, holdings: Holdings) -> None:
        whole = min([holdings.next, *(first for first, _ in holdings.lacking)])
        self.holdings[run][device] = whole
        self.due.add(run)
        if holdings.lacking:
            self._wanted[run] = holdings

    def take_revocations(self, runs: Iterable[Run]) -> None:
        """Obey revocations at once, so that nothing more is served to a revoked device."""
        for run in runs:
            if run.channel[0] == Kind.PUBLIC and (rules := self._registry.rules(run)):
                with suppress(Damaged):
                    while self._read.get(run, 0) < self._logs.head(run).count:
                        self._obey(run, rules, defaultdict(list))

    async def sweep(self) -> None:
        due = list(self.due)
        for start in range(0, len(due), _RUNS):
            self.due.difference_update(some := due[start : start + _RUNS])
            try:
                await self._sweep(some)
            except KithError:
                self.due.update(some)
                for run in some:
                    self._read[run] = self._freed[run] = 0
                raise
            await trio.lowlevel.checkpoint()

    async def _sweep(self, runs: list[Run]) -> None:
        doomed: dict[Run, list[int]] = defaultdict(list)
        for run in runs:
            # The others go on. A damaged run is due again when it has been healed.
            with suppress(Damaged):
                await self._ask_again(run)
                if rules := self._registry.rules(run):
                    self._obey(run, rules, doomed)
                    self._free(run, rules, doomed)
                else:
                    await self._drop(run)
        if doomed:
            await self._logs.free(doomed)

    async def _ask_again(self, run: Run) -> None:
        """Ask the author again for freed payloads that a new device or member lacks."""
        if (wanted := self._wanted.pop(run, None)) is None:
            return
        count = self._logs.head(run).count
        stretches = (range(first, min(first + length, count)) for first, length in wanted.lacking)
        if seqs := list(islice((seq for each in stretches for seq in each), MAX_ENTRIES)):
            self._freed[run] = min(self._freed.get(run, 0), *seqs)
            await self._logs.restore(run, seqs)

    async def _drop(self, run: Run) -> None:
        if run in self._logs.heads:
            await self._logs.drop(run)
        for table in (self.holdings, self._read, self._freed):
            table.pop(run, None)

    def _obey(self, run: Run, rules: RunRules, doomed: dict[Run, list[int]]) -> None:
        first = self._read.get(run, 0)
        entries = self._logs.read(run, first, _STRIDE, _STRIDE_BYTES)
        for entry in entries:
            with suppress(Malformed):
                form, _, rest = split(entry.payload or b"")
                if form == Form.REVOCATION and run.channel[0] == Kind.PUBLIC:
                    self._revoke(Revocation.decode(rest), rules.author)
                elif form == Form.ERASURE:
                    for target in decode_erasure(rest):
                        of = Run(target.log, run.channel)
                        if self._registry.authors.get(target.log) == rules.author:
                            held = self._logs.read(of, target.seq, 1)
                            doomed[of] += [e.seq for e in held if target.is_of(e.digest)]
        self._read[run] = first + len(entries)
        if self._read[run] < self._logs.head(run).count:
            self.due.add(run)

    def _revoke(self, revocation: Revocation, author: bytes) -> None:
        revoked, name = self._registry.ledger.revoked, author + revocation.device
        is_new = revocation.owner == author and name not in revoked
        if is_new and sum(key.startswith(author) for key in revoked) < MAX_REVOKED:
            revoked.put(name, True)
            self._on_revoked(author)

    def _free(self, run: Run, rules: RunRules, doomed: dict[Run, list[int]]) -> None:
        # Posts and a room's state are for later readers too. A stranger's room is never renewed.
        if run.channel[0] in (Kind.PUBLIC, Kind.ROOM, *PUBLISHED) or rules.is_strangers:
            return
        if not (devices := self._registry.recipients(run, rules)):
            return
        held, first = self.holdings[run], self._freed.get(run, 0)
        floor = min(self._read[run], *(held.get(device, 0) for device in devices))
        if entries := self._logs.read(run, first, min(_STRIDE, floor - first), _STRIDE_BYTES):
            self._freed[run] = first + len(entries)
            if self._freed[run] < floor:
                self.due.add(run)
            # One that was asked for again is wanted no more either.
            asks = self._logs.head(run).lacking
            if seqs := [e.seq for e in entries if e.erasable and (e.payload or asks)]:
                doomed[run] += seqs

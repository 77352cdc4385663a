"""Recalls: which erased publications of the owner's another could read, and so may still hold."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import trio

from .channels import FOR_FRIENDS, Keyring, payloads
from .channels.erasures import Erasures
from .channels.payloads import Form, Target
from .log import MAX_ENTRIES, Run
from .projections import Snapshot
from .store import Store

_READ_BYTES = 1 << 20
_PER_TURN = 500
_GRANT = payloads.header(Form.GRANT)[:2]


class Readership:
    """Works out who could read an erased entry.

    Such an entry no longer names its key, which is the last that its log made before it.
    """

    def __init__(self, store: Store) -> None:
        self._logs = store.logs
        # By run: how far it has been read, and where each key was first granted.
        self._read: dict[Run, int] = {}
        self._granted: dict[Run, dict[bytes, int]] = {}

    def owners(self, snapshot: Snapshot, channel: bytes) -> set[str]:
        """Those who were ever given one of its keys."""
        keyring, boxes = Keyring(snapshot.txn), set[bytes]()
        for key in keyring.held(channel):
            boxes |= keyring.holders(key, self._logs.latest)
        return {e.address for e in snapshot.directory.certificates() if e.recovery in boxes}

    async def catch_up(self, channel: bytes) -> None:
        """Call it before `erased`, which knows only of what this has read."""
        for run in [*self._logs.runs_in(channel)] if channel[0] in FOR_FRIENDS else ():
            granted = self._granted.setdefault(run, {})
            while entries := self._logs.read(run, self._read.get(run, 0), MAX_ENTRIES, _READ_BYTES):
                for entry in entries:
                    if entry.payload and entry.payload.startswith(_GRANT):
                        granted.setdefault(entry.payload[2 : payloads.HEADER_BYTES], entry.seq)
                self._read[run] = entries[-1].seq + 1
                await trio.lowlevel.checkpoint()

    def erased(self, snapshot: Snapshot, channel: bytes, reader: str) -> Iterator[Target]:
        for run in self._logs.runs_in(channel):
            for start, end in self._readable(snapshot, run, reader):
                yield from Erasures(snapshot.txn).of(run, start, end)

    def _readable(self, snapshot: Snapshot, run: Run, reader: str) -> list[tuple[int, int]]:
        if run.channel[0] not in FOR_FRIENDS:
            return [(0, self._logs.head(run).count)]
        keyring, boxes = Keyring(snapshot.txn), {*snapshot.directory.boxes((reader,))}
        granted = self._granted.get(run, {}).items()
        keys = {seq: key for id, seq in granted if (key := keyring.key(run.channel, run.log, id))}
        return [
            (start, end)
            for start, end in pairwise([*keys, self._read.get(run, 0)])
            if not boxes.isdisjoint(keyring.holders(keys[start], self._logs.latest))
        ]


async def still_held(store: Store, run: Run, seqs: Collection[int]) -> list[Target]:
    """Those of the entries that are here and can be erased, and that nothing erases yet."""
    held, targets = sorted(seq for seq in seqs if seq < store.logs.head(run).count), list[Target]()
    for start in range(0, len(held), _PER_TURN):
        with store.read() as snapshot:
            erasures = Erasures(snapshot.txn)
            left = (s for s in held[start : start + _PER_TURN] if not erasures.any_in(run, s, s))
            entries = (entry for seq in left for entry in store.logs.read(run, seq, 1))
            targets += (Target(run.log, e.seq, e.digest) for e in entries if e.erasable)
        await trio.lowlevel.checkpoint()
    return targets

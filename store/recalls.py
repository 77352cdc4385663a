"""Recalls: which erased publications of the owner's another could read, and so may still hold."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import pairwise

import trio

from ..base.errors import Malformed
from .channels import FOR_FRIENDS, Keyring, Topic, payloads
from .channels.erasures import RECALLS, Erasures, Recall, is_for_us
from .channels.payloads import Form, Target
from .log import MAX_ENTRIES, Run
from .projections import Snapshot
from .store import Store

_READ_BYTES = 1 << 20
_PER_TURN = 500
_CHECKED = b"checked"
_GRANT = payloads.header(Form.GRANT)[:2]


class Readership:
    """An erased entry no longer names its key. That is the last which its log made before it."""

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


async def obey_earlier_recalls(store: Store) -> None:
    """A release that knew no recalls admitted them to no effect. A rebuild admits them anew."""
    with store.read() as snapshot:
        channels = snapshot.timeline.channels(RECALLS)
        if not channels or snapshot.records(RECALLS).get(_CHECKED):
            return
        erasures = Erasures(snapshot.txn)
        events = (e for each in channels for e in snapshot.timeline.scan(Topic(each, RECALLS)))
        is_obeyed = True
        for event in (each for each in events if is_for_us(each, store.me)):
            with suppress(Malformed):
                _, channel, targets = Recall.of(event)
                is_obeyed &= all(
                    erasures.any_in(Run(t.log, channel), t.seq, t.seq) for t in targets
                )
    if not is_obeyed:
        await store.rebuild()
    await store.engine.edit(lambda snapshot: snapshot.records(RECALLS).put(_CHECKED, b"+"))

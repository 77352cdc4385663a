"""Which erased entries of the owner's publications another owner could read, and so may hold."""

from bisect import bisect_right
from collections.abc import Iterator

import trio

from .channels import FOR_FRIENDS, Keyring, payloads
from .channels.erasures import Erasures
from .channels.payloads import Form, Target
from .log import MAX_ENTRIES, Run
from .projections import Snapshot
from .store import Store

_READ_BYTES = 1 << 20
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
        keyring, boxes = Keyring(snapshot.txn), {*snapshot.directory.boxes((reader,))}
        for run in self._logs.runs_in(channel):
            targets = Erasures(snapshot.txn).of(run)
            if channel[0] not in FOR_FRIENDS:
                yield from targets
                continue
            starts, could_read = [0], [False]
            for id, seq in self._granted.get(run, {}).items():
                if key := keyring.key(channel, run.log, id):
                    starts.append(seq)
                    could_read.append(not boxes.isdisjoint(keyring.holders(key, self._logs.latest)))
            for target in targets:
                is_known = target.seq < self._read.get(run, 0)
                if is_known and could_read[bisect_right(starts, target.seq) - 1]:
                    yield target

"""Entries that came early, by what they wait for, and those that can never be used."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from ..database import Txn, u64
from ..log import Run

_SOURCE_BYTES = 64 + 8
# Rows beside the needs. By a run and a need: that run has met it, and entries still wait for it.
_MET = b"m"
# By a run: how far it has been searched for grants.
_SEARCHED = b"s"


def for_key(channel: bytes, writer: bytes, key_id: bytes) -> bytes:
    return b"k" + channel + writer + key_id


def for_payload(run: Run) -> bytes:
    return b"p" + run.key


def for_entries(channel: bytes) -> bytes:
    """To be followed by how many the channel must hold."""
    return b"c" + channel


class Waiting:
    """The entries that cannot be admitted yet, for lack of a key, a certificate or the like."""

    def __init__(self, txn: Txn) -> None:
        self._by_source, self._by_need = txn["waiting"], txn["needs"]
        self._skipped = txn["skipped"]

    def is_empty(self) -> bool:
        return self._by_need.is_empty()

    def wait(self, run: Run, seq: int, need: bytes) -> None:
        source = run.key + u64(seq)
        self._by_source.put(source, need)
        self._by_need.put(need + source, b"")

    def skip(self, run: Run, seq: int, reason: str) -> None:
        self._skipped.put(run.key + u64(seq), reason.encode(errors="replace")[:200])

    def forget(self, run: Run, seq: int) -> None:
        source = run.key + u64(seq)
        self._skipped.delete(source)
        if need := self._by_source.get(source):
            self._by_source.delete(source)
            self._by_need.delete(need + source)

    def release(self, need: bytes, up_to: bytes = b"") -> list[tuple[Run, int]]:
        """Stop waiting for a need, or for those that go on from it with at most `up_to`."""
        keys = (key for key, _ in self._by_need.under(need).scan())
        return self._release(takewhile(lambda key: key[:-_SOURCE_BYTES] <= up_to, keys))

    def _release(self, keys: Iterable[bytes]) -> list[tuple[Run, int]]:
        released = [(Run.from_key(key[-_SOURCE_BYTES:]), int.from_bytes(key[-8:])) for key in keys]
        for run, seq in released:
            self.forget(run, seq)
        return released

    def meet(self, by: Run, need: bytes) -> None:
        """A run has brought what any number of entries may wait for. See `release_met`."""
        if self._by_need.under(need).last():
            self._by_need.put(_MET + by.key + need, b"")

    def release_met(self, by: Run, most: int) -> list[tuple[Run, int]]:
        """Stop waiting for what a run has brought. Only fewer than `most` are sure to be all."""
        met, released = self._by_need.under(_MET + by.key), list[tuple[Run, int]]()
        for need in met.keys():  # noqa: SIM118
            rows = islice(self._by_need.under(need).scan(), most - len(released))
            released += self._release(key for key, _ in rows)
            if len(released) == most:
                break
            met.delete(need)
        return released

    def keys_lacking(self, channel: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The writer and the id of each key that entries of the channel wait for."""
        rows, start = self._by_need.under(for_key(channel, b"", b"")), None
        while row := next(rows.scan(start), None):
            name = row[0][:-_SOURCE_BYTES]
            yield name[:32], name[32:]
            start = name + b"\xff" * _SOURCE_BYTES

    def searched(self, run: Run) -> int:
        return self._by_need.number(_SEARCHED + run.key)

    def note_searched(self, run: Run, count: int) -> None:
        self._by_need.put(_SEARCHED + run.key, u64(count))

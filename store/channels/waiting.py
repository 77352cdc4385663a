"""Entries that came early, by what they wait for, and those that can never be used."""

from ..database import Txn, u64
from ..log import Run

_SOURCE_BYTES = 64 + 8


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
        released: list[tuple[Run, int]] = []
        for key, _ in self._by_need.under(need).scan():
            if key[:-_SOURCE_BYTES] > up_to:
                break
            released.append((Run.from_key(key[-_SOURCE_BYTES:]), int.from_bytes(key[-8:])))
        for run, seq in released:
            self.forget(run, seq)
        return released

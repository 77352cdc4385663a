"""Cuts: how much of a removed member's or a revoked device's runs still counts.

Each beginning of a run has a hash, chained over its leaves. A cut is a set of such hashes, its
rungs, and a run counts as far as the highest rung that it reaches. A hash and not a count, or a
thief could write other entries beneath it. And with no channel beside it, so that a revocation can
carry the cuts of every channel in public and tell nobody what those are.
"""

import hashlib
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator

from ...base.errors import Malformed
from ...crypto import DOMAIN
from ..database import Txn, u64
from ..log import MAX_ENTRIES, LogReader, Run

_FEWEST_RUNGS = 16


def check_cut(cut: bytes) -> bytes:
    if len(cut) % 32:
        raise Malformed("a cut is not a list of hashes")
    return cut


def _rungs(cut: bytes) -> Iterator[bytes]:
    return (cut[start : start + 32] for start in range(0, len(cut), 32))


def _origin(run: Run) -> bytes:
    return hashlib.sha256(DOMAIN + b"cut\0" + run.log).digest()


def _climb(logs: LogReader, run: Run, count: int, chain: bytes, end: int) -> Iterator[bytes]:
    """The hash of each longer beginning, given that of the first `count` entries."""
    while count < end:
        for leaf in _rungs(logs.leaves(run, count, min(MAX_ENTRIES, end - count))):
            count += 1
            yield (chain := hashlib.sha256(chain + leaf).digest())


def rungs_of(logs: LogReader, run: Run, also: Collection[int] = ()) -> list[bytes]:
    """At all that is held of the run, at 1, 2, 4... entries less, and at the counts given.

    The lower ones are for a peer that is behind: it keeps most of what it has while the rest comes.
    """
    end = logs.head(run).count
    counts = {end, *also, *(end - (1 << power) for power in range(end.bit_length()))}
    chains = enumerate(_climb(logs, run, 0, _origin(run), end), 1)
    return [chain for count, chain in chains if count in counts]


def disguised(rungs: Iterable[bytes]) -> bytes:
    """As a cut whose length and order say little of the channels in it."""
    real = list(rungs)
    length = max(_FEWEST_RUNGS, 1 << (len(real) - 1).bit_length())
    return b"".join(sorted([*real, *(secrets.token_bytes(32) for _ in range(length - len(real)))]))


class Ladder:
    """Every rung of every cut that is known, and the runs that have reached them."""

    def __init__(self, txn: Txn, logs: LogReader) -> None:
        self._rungs, self._climbed, self._logs = txn["rungs"], txn["climbed"], logs

    def add(self, cut: bytes, runs: Iterable[Run]) -> None:
        """`runs` are those that it may be about."""
        for rung in _rungs(cut):
            if self._rungs.get(rung) is None:
                self._rungs.put(rung, b"")
        for run in runs:
            self._climbed.delete(run.key)

    def climb(self, run: Run, spend: Callable[[int], None]) -> bool:
        """Look at what is new in the run. Returns whether that reached any rung."""
        row = self._climbed.get(run.key) or u64(0) + _origin(run)
        start, chain, end = int.from_bytes(row[:8]), row[8:], self._logs.head(run).count
        spend(max(0, end - start) >> 4)
        reached = False
        for count, link in enumerate(_climb(self._logs, run, start, chain, end), start + 1):
            chain = link
            if self._rungs.get(link) == b"":
                self._rungs.put(link, run.key + u64(count))
                reached = True
        self._climbed.put(run.key, u64(max(start, end)) + chain)
        return reached

    def reach(self, cuts: Iterable[bytes]) -> dict[bytes, int]:
        """By the run's key, how many entries count under the longest of the cuts."""
        rows = sorted(filter(None, (self._rungs.get(rung) for cut in cuts for rung in _rungs(cut))))
        return {row[:64]: int.from_bytes(row[64:]) for row in rows}

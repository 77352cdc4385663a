"""Which entries are erased, and by which others, so that an erasure can itself become void."""

from ...crypto import from_did
from ..database import Txn, u64
from ..log import Run

# Rows of the table `purge`: what the logs are yet to be told of a payload.
DROP, RESTORE = b"", b"r"


class Erasures:
    def __init__(self, txn: Txn) -> None:
        self._erased, self._causes, self._purge = txn["erased"], txn["causes"], txn["purge"]

    def has(self, run: Run, seq: int, author: str) -> bool:
        return self._erased.get(run.key + u64(seq) + from_did(author)) is not None

    def any_in(self, run: Run, first: int, last: int) -> bool:
        row = self._erased.under(run.key).last(u64(last + 1))
        return row is not None and row[0] >= u64(first)

    def mark(self, run: Run, seq: int, author: str, cause: bytes) -> None:
        """`cause` is the run's key and sequence number of the entry that erases."""
        target = run.key + u64(seq) + from_did(author)
        if self._causes.get(cause + target) is None:
            self._causes.put(cause + target, b"")
            self._erased.put(target, u64(self._erased.number(target) + 1))

    def unmark(self, cause: bytes) -> list[tuple[Run, int, bytes]]:
        """Returns the entries that nothing erases any longer, each with the eraser's owner."""
        freed: list[tuple[Run, int, bytes]] = []
        for target in self._causes.under(cause).keys():  # noqa: SIM118
            self._causes.delete(cause + target)
            if left := self._erased.number(target) - 1:
                self._erased.put(target, u64(left))
            else:
                self._erased.delete(target)
                freed.append((Run.from_key(target), int.from_bytes(target[64:72]), target[72:]))
        return freed

    def purge(self, run: Run, seq: int, order: bytes) -> None:
        self._purge.put(run.key + u64(seq), order)

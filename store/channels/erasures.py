"""Which entries are erased, and by which others, so that an erasure can itself become void."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ...base.errors import Invalid, Malformed
from ...crypto import from_did
from ..database import Txn, u64
from ..log import Entry, Run
from .envelope import Event
from .ids import PUBLISHED, Channel, Kind
from .payloads import HEADER_BYTES, Target, decode_erasure, encode_erasure

# Rows of the table `purge`: what the logs are yet to be told of a payload.
DROP, RESTORE = b"", b"r"
# Erasures of what their author published, for one who is no longer served those channels.
RECALLS = "kith.recalls"


class Recall(NamedTuple):
    """Erased entries of one author's channel, named outside it.

    Its author puts it in a direct channel. A reader who was handed it keeps it in `self`.
    """

    author: str
    channel: bytes
    targets: Sequence[Target]

    @property
    def body(self) -> dict[str, object]:
        entries = encode_erasure(self.targets)[HEADER_BYTES:].hex()
        return {"author": self.author, "kind": self.channel[0], "entries": entries}

    @staticmethod
    def of(event: Event) -> "Recall":
        is_kept = event.channel[0] == Kind.SELF
        try:
            author, kind = event.body["author"] if is_kept else event.author, event.body["kind"]
            if is_kept and kind == Kind.DIRECT:
                channel = Channel.between(event.author, author)
            else:
                channel = Channel.published(PUBLISHED[PUBLISHED.index(kind)], author)
            return Recall(author, channel.id, decode_erasure(bytes.fromhex(event.body["entries"])))
        except (AttributeError, LookupError, TypeError, ValueError, Invalid):
            raise Malformed("a recall names no entries of an author's") from None


def is_for_us(event: Event, me: str) -> bool:
    """Of a recall. The owner's own to others repeat erasures that hold here already."""
    return event.author != me or event.channel[0] == Kind.SELF


class Erasures:
    """The erased entries, as one transaction sees them."""

    def __init__(self, txn: Txn) -> None:
        self._erased, self._causes, self._purge = txn["erased"], txn["causes"], txn["purge"]

    def has(self, run: Run, entry: Entry, author: str) -> bool:
        key = run.key + u64(entry.seq) + from_did(author)
        return bool(self._erased.get(key) or self._erased.get(key + entry.digest))

    def any_in(self, run: Run, first: int, last: int) -> bool:
        row = None if self._erased.is_empty() else self._erased.under(run.key).last(u64(last + 1))
        return row is not None and row[0] >= u64(first)

    def of(self, run: Run, start: int, end: int) -> Iterator[Target]:
        """Those of a stretch that an erasure names."""
        rows = self._erased.under(run.key).after(u64(start))
        keys = takewhile(u64(end).__gt__, (key for key, _ in rows))
        return (Target(run.log, int.from_bytes(key[:8]), key[40:]) for key in keys if key[40:])

    def mark(self, channel: bytes, erased: Target, author: str, cause: bytes) -> None:
        """`cause` is the run's key and sequence number of the entry that erases."""
        target = Run(erased.log, channel).key + u64(erased.seq) + from_did(author) + erased.digest
        if self._causes.get(cause + target) is None:
            self._causes.put(cause + target, b"")
            self._erased.put(target, u64(self._erased.number(target) + 1))

    def unmark(self, cause: bytes) -> list[tuple[Run, Target, bytes]]:
        """Returns the entries that nothing erases any longer, each with the eraser's owner."""
        freed: list[tuple[Run, Target, bytes]] = []
        for target in self._causes.under(cause).keys():  # noqa: SIM118
            self._causes.delete(cause + target)
            if left := self._erased.number(target) - 1:
                self._erased.put(target, u64(left))
            else:
                self._erased.delete(target)
                run, seq = Run.from_key(target), int.from_bytes(target[64:72])
                freed.append((run, Target(run.log, seq, target[104:]), target[72:104]))
        return freed

    def purge(self, run: Run, seq: int, order: bytes) -> None:
        self._purge.put(run.key + u64(seq), order)

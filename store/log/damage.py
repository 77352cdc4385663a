"""What can be wrong with stored logs, and the error that refuses an answer for it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...base.errors import StoreFailed
from ...crypto import to_did
from .runs import Run

CHANGED = "it does not match its hash in the signed tree"
MISSING = "it is missing or cannot be read"
UNPROVED = "its proof does not lead to the signed root"
MISFILED = "it is filed wrongly"
AWAITED = "its payload was damaged, and has yet to come again"

ONE_BIT = tuple(1 << bit for bit in range(8))
SEVERAL_BITS = tuple(mask for mask in range(256) if mask.bit_count() > 1)

HEALING = (
    "a running node fetches it again from any peer, mailbox or bundle that has it. "
    "`kith verify` lists all damage, and `kith repair` says what else to try"
)


class Damage(NamedTuple):
    """Something wrong with `length` entries of a run, from the sequence number `seq`."""

    run: Run
    seq: int
    position: int | None
    problem: str
    length: int = 1

    @property
    def stop(self) -> int:
        return self.seq + self.length

    @property
    def is_of_entries(self) -> bool:
        """Whether they cannot be read, and not only be proved or sent."""
        return self.problem in (CHANGED, MISSING)

    @property
    def place(self) -> str:
        entry = "" if self.position is None else f"entry {self.position}, "
        channel = self.run.channel.hex()[:12]
        return f"log {to_did(self.run.log)}, {entry}number {self.seq} of channel {channel}"

    def error(self) -> "Damaged":
        return Damaged(f"{self.place} is damaged: {HEALING}")


class Damaged(StoreFailed):
    """Raised in the place of an answer that would lack a damaged entry, or hold its bytes."""


def flips(
    data: bytes, start: int = 0, stop: int | None = None, masks: Sequence[int] = ONE_BIT
) -> Iterator[bytes]:
    """The data with each of a range of its bytes changed in turn, by each mask."""
    for index in range(len(data))[start:stop]:
        before, after = data[:index], data[index + 1 :]
        for mask in masks:
            yield b"".join((before, bytes([data[index] ^ mask]), after))

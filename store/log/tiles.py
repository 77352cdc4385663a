"""Mending the tiles of a log's tree, whose form `ext/tiles.pxi` describes."""

from array import array
from collections.abc import Callable, Mapping

from ... import ext
from ..database import Txn
from .packs import Packs
from .runs import Head, Run

_NO_NODES = bytes(4)
_READ_BYTES = 4 << 20


def overlay(key: bytes, stored: bytes, sound: bytes, stands: Callable[[int, int], bool]) -> bytes:
    """The tile that knows what either does, and where the two differ what the sound one knows.

    Raises Disagreement for a stored node that `stands`, which is asked by level and index.
    """
    while True:
        try:
            return ext.merge_tiles(key, stored, sound)
        except ValueError:
            stored = _NO_NODES
        except ext.Disagreement as disagreement:
            level, index = disagreement.args
            if stands(level, index):
                raise
            width = 16 >> level % 4
            stored = _without(stored, width + index % width)


def _without(tile: bytes, top: int) -> bytes:
    """A slot, and those below it."""
    slots = [slot for slot in range(2, 32) if int.from_bytes(tile[:4]) >> slot & 1]
    kept = {
        slot: tile[4 + 32 * place :][:32]
        for place, slot in enumerate(slots)
        if top not in (slot >> up for up in range(4))
    }
    return sum(1 << slot for slot in kept).to_bytes(4) + b"".join(kept.values())


def grow(txn: Txn, heads: Mapping[Run, Head]) -> tuple[int, bytes, dict[bytes, bytes]] | None:
    """The size, root and tiles of one log from its entries alone, if all of them are here."""
    size = sum(head.count for head in heads.values())
    if size != max(head.end for head in heads.values()):
        return None
    leaves = [b""] * size
    try:
        for run, head in heads.items():
            seq, packs = 0, Packs(txn["packs"].under(run.key))
            while seq < head.count:
                span = packs.read(seq, head.count - seq, _READ_BYTES)
                hashes = ext.hash_leaves(run.channel, seq, span.records)
                for index, position in enumerate(memoryview(span.positions()).cast("Q")):
                    leaves[position] = hashes[32 * index : 32 * index + 32]
                seq += span.length
        log, positions = next(iter(heads)).log, array("Q", range(size)).tobytes()
        return size, *ext.climb(log, positions, b"".join(leaves), b"", size)
    except (IndexError, ValueError):
        return None

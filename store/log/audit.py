"""Checking stored runs against their signatures, and saying which entry is wrong."""

from collections.abc import Iterator
from typing import NamedTuple

from ... import ext
from ...base.errors import Malformed
from ..database import Database, Table
from .batch import MAX_ENTRIES
from .packs import Packs
from .reader import BATCH_BYTES
from .runs import Head, Run, Span


class Damage(NamedTuple):
    run: Run
    seq: int
    position: int | None
    problem: str


def audit(database: Database, run: Run, head: Head) -> Iterator[tuple[int, list[Damage]]]:
    """How many entries were checked and what was wrong with them, a stretch at a time."""
    try:
        head.checkpoint.check()
    except Malformed:
        yield 0, [Damage(run, head.count - 1, None, "its checkpoint's signature is wrong")]
    if head.first:
        yield 0, [Damage(run, 0, None, "the start of its run is misrecorded")]
    seq = 0
    while seq < head.count:
        try:
            with database.read() as txn:
                packs = Packs(txn["packs"].under(run.key))
                span = packs.read(seq, min(MAX_ENTRIES, head.count - seq), BATCH_BYTES)
                found = _check(txn["tiles"], run, head, span)
        except ValueError:
            yield head.count - seq, [Damage(run, seq, None, "it is missing or cannot be read")]
            return
        seq += span.length
        yield span.length, found


def _check(tiles: Table, run: Run, head: Head, span: Span) -> list[Damage]:
    leaves = ext.hash_leaves(run.channel, span.first, span.records)
    nodes = ext.Nodes(run.log, tiles.get)
    positions, size = span.positions(), head.checkpoint.size
    # The entry at which the tree first goes wrong, should every leaf be right.
    suspect = 0
    try:
        root, computed = ext.climb(
            run.log, positions, leaves, nodes.gap_hashes(positions, size), size
        )
        for key, tile in computed.items():
            stored = tiles.get(key) or b""
            if stored != tile and ext.merge_tiles(key, stored, tile) != stored:
                raise ValueError("a node is missing")
        end = memoryview(positions).cast("Q")[-1] + 1
        is_last = span.first + span.length == head.count
        if root == head.checkpoint.root and (
            not is_last or (end, leaves[-32:]) == (head.end, head.leaf)
        ):
            return []
    except ext.Disagreement as disagreement:
        level, index = disagreement.args
        suspect = index << level
    except (KeyError, ValueError):
        pass

    entries = span.entries()
    changed = [
        Damage(run, entry.seq, entry.position, "it does not match its hash in the signed tree")
        for index, entry in enumerate(entries)
        if _stored_leaf(nodes, entry.position) != leaves[32 * index : 32 * index + 32]
    ]
    first = next((entry for entry in entries if entry.position >= suspect), entries[-1])
    return changed or [
        Damage(run, first.seq, first.position, "its proof does not lead to the signed root")
    ]


def _stored_leaf(nodes: ext.Nodes, position: int) -> bytes | None:
    try:
        return nodes.node(0, position)
    except (KeyError, ValueError):
        return None

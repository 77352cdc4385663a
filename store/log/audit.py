"""Checking a stored run against its log's tree, and saying which entry is wrong.

An entry and its leaf in the tree are stored apart, so where the two agree both are sound. That is
all that a read checks. What leaves the home, and an audit, also climb to the signed root.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, takewhile

from ... import ext
from ..database import Txn, u64
from .batch import BATCH_BYTES, MAX_ENTRIES, Batch
from .checkpoint import Checkpoint
from .damage import AWAITED, CHANGED, MISFILED, MISSING, UNPROVED, Damage
from .packs import Packs
from .runs import UNLIMITED, Head, Quota, Run, Span

# The value of a row of `lacking` whose payload was once held here.
WAS_DAMAGED = b"d"
_MAX_PROOF_BYTES = 512 << 10


class StoredRun:
    """A run's rows and its log's tree in one transaction. Make another after writing tiles."""

    def __init__(self, txn: Txn, run: Run) -> None:
        self._txn, self.run = txn, run
        self.packs = Packs(txn["packs"].under(run.key))
        self.nodes = ext.Nodes(run.log, txn["tiles"].get)

    def leaf(self, position: int) -> bytes | None:
        try:
            return self.nodes.node(0, position)
        except (KeyError, ValueError):
            return None

    def leaf_of(self, entry: ext.Entry) -> bytes:
        return ext.hash_leaf(self.run.channel, entry.seq, entry.erasable, entry.digest)

    def is_sound(self, entry: ext.Entry) -> bool:
        return self.leaf_of(entry) == self.leaf(entry.position)

    def entry(self, seq: int) -> ext.Entry | None:
        """None unless it is sound."""
        with suppress(ValueError):
            if self.is_sound(entry := self.packs.entry(seq)):
                return entry
        return None

    def read(
        self, first: int, most: int, about_bytes: int = UNLIMITED
    ) -> tuple[Span, bytes, Damage | None]:
        """Sound entries and their joined leaves, and the damage that ended them early if any."""
        try:
            span = self.packs.read(first, most, about_bytes)
        except ValueError:
            return Span(first, 0, 0, b""), b"", Damage(self.run, first, None, MISSING)
        leaves = ext.hash_leaves(self.run.channel, first, span.records)
        if leaves != self._leaves(span):
            entries = span.entries()
            count = len(list(takewhile(self.is_sound, entries)))
            damage = Damage(self.run, first + count, entries[count].position, CHANGED)
            return span.split(count)[0], leaves[: 32 * count], damage
        if span.length < most and len(span.records) < about_bytes:
            return span, leaves, Damage(self.run, first + span.length, None, MISSING)
        return span, leaves, None

    def _leaves(self, span: Span) -> bytes | None:
        try:
            return self.nodes.leaves(span.positions())
        except (KeyError, ValueError):
            return None

    def batch(self, signed: Checkpoint, first: int, limit: Quota) -> Batch | None:
        """Raises ValueError or KeyError unless it leads to the signed root, as a peer checks."""
        before = [self.packs.entry(first - 1).without_payload()] if first else []
        anchor, most = ext.pack_entries(before, 0), limit.entries
        body = self.packs.read(first, most, BATCH_BYTES) if most else Span(first, 0, 0, b"")
        body = body.counted_from(before[0].position + 1 if before else 0)
        while True:
            body = body.split(most, limit.bytes)[0]
            if not (count := len(before) + body.length):
                return None
            span = Span(first - len(before), count, 0, anchor + body.records)
            proof = self.nodes.gap_hashes(positions := span.positions(), signed.size)
            if len(proof) <= _MAX_PROOF_BYTES:
                break
            most = body.length // 2
        leaves = ext.hash_leaves(self.run.channel, span.first, span.records)
        if ext.climb_to_root(positions, leaves, proof, signed.size) != signed.root:
            raise ValueError("a batch does not lead to its checkpoint's root")
        return Batch(signed, self.run.channel, span, proof)

    def proof(self, span: Span, signed: Checkpoint) -> bytes | None:
        try:
            return self.nodes.gap_hashes(span.positions(), signed.size)
        except (KeyError, ValueError):
            return None

    def climb(
        self, span: Span, leaves: bytes, signed: Checkpoint, proof: bytes | None = None
    ) -> dict[bytes, bytes] | None:
        """The tiles on the way from the leaves to the signed root, if they do lead there."""
        if proof is None and (proof := self.proof(span, signed)) is None:
            return None
        root, tiles = ext.climb(self.run.log, span.positions(), leaves, proof, signed.size)
        return tiles if root == signed.root else None

    def proves(self, seq: int, signed: Checkpoint) -> bool:
        span, leaves, damage = self.read(seq, 1)
        return not damage and self.climb(span, leaves, signed) is not None

    def audit(self, head: Head, first: int) -> tuple[int, list[Damage]]:
        """Check a stretch of entries. Returns how many, and what is wrong with them."""
        span, leaves, damage = self.read(first, min(MAX_ENTRIES, head.count - first), BATCH_BYTES)
        if damage and not span.length:
            damage = damage._replace(length=self._next_sound(head, first) - first)
            return damage.length, [damage]
        found = list(self._awaited(span)) if head.lacking else []
        tiles = self.climb(span, leaves, head.checkpoint)
        if tiles is None or not self._holds(tiles):
            position = memoryview(span.positions()).cast("Q")[0]
            found.append(Damage(self.run, first, position, UNPROVED, span.length))
        if damage and self.entry(damage.seq):
            # It is sound when it is looked up, so something stray lies before it.
            found.append(Damage(self.run, damage.seq, None, MISFILED))
        return span.length, found

    def _next_sound(self, head: Head, seq: int) -> int:
        """Or where a stretch of damaged entries has grown long enough to report."""
        stop = min(head.count, seq + MAX_ENTRIES)
        while (seq := seq + 1) < stop:
            try:
                entries = self.packs.read(seq, stop - seq, 1).entries()
            except ValueError:
                row = next(self._txn["packs"].under(self.run.key).scan(u64(seq + 1)), None)
                seq = max(seq, int.from_bytes(row[0]) - 1) if row else stop
                continue
            if sound := next(filter(self.is_sound, entries), None):
                return sound.seq
            seq = entries[-1].seq
        return stop

    def _holds(self, tiles: dict[bytes, bytes]) -> bool:
        """Whether the stored tiles have these nodes."""
        stored = self._txn["tiles"].get_many(tiles)
        try:
            return all(
                stored[key] == tile or ext.merge_tiles(key, stored[key], tile) == stored[key]
                for key, tile in tiles.items()
            )
        except (KeyError, ValueError, ext.Disagreement):
            return False

    def _awaited(self, span: Span) -> Iterator[Damage]:
        rows = self._txn["lacking"].under(self.run.key).scan(u64(span.first))
        within = takewhile(lambda row: row[0] < u64(span.first + span.length), rows)
        seqs = [int.from_bytes(key) for key, value in within if value == WAS_DAMAGED]
        for _, pairs in groupby(enumerate(seqs), lambda pair: pair[1] - pair[0]):
            stretch = [seq for _, seq in pairs]
            position = self.packs.entry(stretch[0]).position
            yield Damage(self.run, stretch[0], position, AWAITED, len(stretch))

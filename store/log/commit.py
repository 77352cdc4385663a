"""The changes that one transaction makes to the logs.

Each method checks everything before it writes anything. So one that refuses leaves the
transaction fit for the other writers who share it.
"""

from array import array
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter

from ... import ext
from ...base.errors import Conflict, Forbidden, Malformed
from ...crypto import SigningKey
from ..database import Table, Txn, u64
from .audit import StoredRun
from .batch import Verified
from .checkpoint import Checkpoint
from .damage import MISSING, Damage
from .forks import Claim, Fork, Leaf
from .packs import Packs
from .runs import EMPTY, Draft, Head, Quota, Run, Span
from .tiles import overlay

# Version 1 had the same tables, and no write-ahead log.
VERSION = 2
TABLES = ("heads", "packs", "tiles", "lacking", "checkpoints", "stops", "secrets", "damaged")
_KIND = attrgetter("channel", "erasable")

# What a claim is about: a level, an index, and for a leaf perhaps its parts.
_Subject = tuple[int, int, Leaf | None]


class Retired(Conflict):
    """This device's key may sign no more."""

    def __init__(self, text: str = "") -> None:
        super().__init__(
            text
            or "peers hold entries of this log that this file lacks, so it was copied or "
            "restored: go on with a new file and key"
        )


class OverQuota(Forbidden):
    """A batch would take a run past what its sender was allowed."""


class Commit:
    """One write transaction on the logs, which gathers appends, batches and erasures."""

    def __init__(
        self, txn: Txn, key: SigningKey, heads: dict[Run, Head], latest: Checkpoint
    ) -> None:
        self.txn, self._key, self._latest = txn, key, latest
        self._tiles, self._stops = txn["tiles"], txn["stops"]
        self.changed: dict[Run, Head] = {}
        self.stopped: dict[bytes, Fork | None] = {}
        self.suspects: set[bytes] = set()  # the logs in which damage was met
        self.added: dict[Run, Span] = {}  # the entries that each run was last extended by
        self._heads = heads

    @property
    def heads(self) -> Mapping[Run, Head]:
        return ChainMap(self.changed, self._heads)

    def head(self, run: Run) -> Head:
        return self.changed.get(run) or self._heads.get(run, EMPTY)

    def _packs(self, run: Run) -> Packs:
        return Packs(self.txn["packs"].under(run.key))

    def _lacking(self, run: Run) -> Table:
        return self.txn["lacking"].under(run.key)

    def finish(self) -> None:
        for run, head in self.changed.items():
            if head is EMPTY:
                self.txn["heads"].delete(run.key)
            else:
                self.txn["heads"].put(run.key, head.encode())

    def append(self, drafts: Sequence[Draft]) -> Checkpoint:
        """Extend the own log by all the drafts, under one signature."""
        log, size = self._key.public, self._latest.size
        if self._stops.get(log) is not None:
            raise Retired
        leaves: list[bytes] = []
        added: dict[bytes, list[bytes]] = {}
        ends: dict[bytes, tuple[int, int, bytes]] = {}
        # Many writers' drafts are hashed together, which is several times quicker.
        for (channel, erasable), alike in groupby(drafts, _KIND):
            payloads = [*chain.from_iterable(draft.payloads for draft in alike)]
            if channel not in ends:
                head = self.head(Run(log, channel))
                added[channel], ends[channel] = [], (head.count, head.end, head.leaf)
            count, end, _ = ends[channel]
            records = ext.pack_payloads(payloads, erasable, size - end)
            leaves.append(ext.hash_leaves(channel, count, records))
            added[channel].append(records)
            size += len(payloads)
            ends[channel] = count + len(payloads), size, leaves[-1][-32:]

        nodes, old = ext.Nodes(log, self._tiles.get), self._latest
        if old.size and nodes.root(0, old.size) != old.root:
            raise ValueError("signing on top of this tree would fork the log")
        positions = array("Q", range(old.size, size)).tobytes()
        peaks = nodes.gap_hashes(positions, size)
        root, tiles = ext.climb(log, positions, b"".join(leaves), peaks, size)
        checkpoint = Checkpoint.sign(self._key, size, root)
        self._tiles.put_many(self._merge(tiles).items())
        for channel, parts in added.items():
            self._extend(Run(log, channel), b"".join(parts), *ends[channel], checkpoint)
        self._latest = checkpoint
        return checkpoint

    def _extend(
        self, run: Run, records: bytes, count: int, end: int, leaf: bytes, checkpoint: Checkpoint
    ) -> None:
        old = self.head(run)
        tail = self._packs(run).extend(old, records)
        taken = old.taken + len(records)
        self.added[run] = Span(old.count, count - old.count, old.end, records)
        self.changed[run] = Head(
            old.first, count, end, taken, old.lacking, old.filled, *tail, leaf, checkpoint
        )

    def _merge(self, tiles: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """The tiles that add to what is stored. Raises if any node differs from it."""
        merged = dict(tiles)
        for key, stored in self._tiles.get_many(tiles).items():
            if stored != tiles[key]:
                merged[key] = ext.merge_tiles(key, stored, tiles[key])
            if stored == merged[key]:
                del merged[key]
        return merged

    def merge_verified(self, verified: Verified) -> dict[bytes, bytes]:
        """Like `_merge`, but a stored node that no checkpoint proves is damaged, and gives way."""
        with suppress(ValueError, ext.Disagreement):
            return self._merge(verified.tiles)
        run, held = verified.batch.run, self.head(verified.batch.run).count
        nodes, stored = ext.Nodes(run.log, self._tiles.get), self._tiles.get_many(verified.tiles)
        known = verified.batch.span.split(max(0, held - verified.batch.span.first))[0]
        is_other_branch = any(self._contradicted(run, known))

        def stands(level: int, index: int) -> bool:
            return is_other_branch or bool(
                Claim.prove(nodes, self._checkpoints(run.log), level, index)
            )

        merged = {
            key: overlay(key, stored.get(key, b""), tile, stands)
            for key, tile in verified.tiles.items()
        }
        self.suspects.add(run.log)
        return merged

    def _contradicted(self, run: Run, known: Span) -> Iterator[tuple[ext.Entry, ext.Entry]]:
        """Each sound entry here that a batch has otherwise, with the batch's."""
        stored = StoredRun(self.txn, run)
        for theirs in known.entries():
            if (ours := stored.entry(theirs.seq)) and not stored.is_sound(theirs):
                yield ours, theirs

    def is_ahead(self, signed: Checkpoint) -> bool:
        """Whether this device's key has signed more than this file knows of."""
        return signed.log == self._key.public and signed.size > self._latest.size

    def keep_checkpoint(self, signed: Checkpoint) -> None:
        self.txn["checkpoints"].put(signed.log + u64(signed.size), signed.encode())

    def accept(self, verified: Verified, quota: Quota) -> None:
        """Store what is new in a batch, or the evidence if it contradicts what is held."""
        batch = verified.batch
        run, span = batch.run, batch.span
        head = self.head(run)
        own = run.log == self._key.public
        if self._stops.get(run.log) or (own and self._stops.get(run.log) is not None):
            return None
        if span.first >= max(head.count, 1):
            raise Malformed("a batch does not begin within what is held")
        try:
            tiles = self.merge_verified(verified)
        except ext.Disagreement as disagreement:
            level, index = disagreement.args
            return self._convict(verified, (level, index, None), (level, index, None))
        known, new = span.split(head.count - span.first)
        if not self._are_in_place(run, known, head):
            pairs = self._contradicted(run, known)
            if moved := next((p for p in pairs if p[0].position != p[1].position), None):
                return self._convict(verified, *(_leaf_claim(run, entry) for entry in moved))
            self.suspects.add(run.log)
        if own and (new.length or self.is_ahead(batch.checkpoint)):
            # Rule 7: what no peer can be trusted to give back whole must never be signed again.
            return self.retire()
        if batch.withholds(head.count):
            raise Malformed("a batch withholds a payload that cannot be erased")
        absent = ext.absent_in(new.records)
        lacking = self._lacking(run)
        fills = {
            entry.seq: entry
            for entry in (known.entries() if head.lacking else ())
            if entry.payload is not None and lacking.get(u64(entry.seq)) is not None
        }
        if run.log in self.suspects:
            fills = {}  # they are asked for again once the rows are mended
        filling = sum(len(entry.payload or b"") for entry in fills.values())
        if not (new.length or fills):
            return None
        if head.count + new.length > quota.entries or (
            head.taken + len(new.records) + filling > quota.bytes
        ):
            raise OverQuota("a batch is past its sender's quota")

        self.added.pop(run, None)
        if fills or absent:
            self._packs(run).replace(fills)
            for seq in fills:
                lacking.delete(u64(seq))
            lacking.put_many((u64(new.first + index), b"") for index, _ in absent)
            self.changed[run] = replace(
                head,
                taken=head.taken + filling,
                lacking=head.lacking + len(absent) - len(fills),
                filled=head.filled + len(fills),
            )
        if new.length:
            signed = batch.checkpoint
            self._tiles.put_many(tiles.items())
            self._extend(run, new.records, batch.next, verified.end, verified.last_leaf, signed)
            if verified.end < signed.size:
                # No later checkpoint need cover the nodes after the last entry. Were one of them
                # to be contradicted, only this checkpoint could prove it.
                self.keep_checkpoint(signed)
        return None

    def _are_in_place(self, run: Run, known: Span, head: Head) -> bool:
        if known.length == 1 and known.first == head.count - 1:
            # The usual anchor, whose position the head tells.
            return known.positions() == array("Q", [head.end - 1]).tobytes()
        try:
            return known.positions() == self._packs(run).positions(known.first, known.length)
        except ValueError:
            return False

    def _convict(self, verified: Verified, ours: _Subject, theirs: _Subject) -> None:
        log = verified.batch.checkpoint.log
        held = Claim.prove(ext.Nodes(log, self._tiles.get), self._checkpoints(log), *ours)
        offered = Claim.prove(
            ext.Nodes(log, verified.tiles.get), [verified.batch.checkpoint], *theirs
        )
        if held is None or offered is None:
            raise ValueError("a stored node belongs to no checkpoint")
        self.stop(Fork(held, offered))

    def _checkpoints(self, log: bytes) -> Iterator[Checkpoint]:
        yield from (h.checkpoint for run, h in self.heads.items() if run.log == log and h.count)
        for _, value in self.txn["checkpoints"].under(log).scan(reverse=True):
            with suppress(Malformed):
                yield Checkpoint.decode(value)

    def retire(self) -> None:
        if self._stops.get(own := self._key.public) is None:
            self._stops.put(own, b"")
            self.stopped[own] = None

    def stop(self, fork: Fork) -> None:
        if not self._stops.get(fork.log):
            self._stops.put(fork.log, fork.encode())
            self.stopped[fork.log] = fork

    def erase(self, run: Run, seqs: Iterable[int]) -> None:
        """Drop payloads for good: they are no longer served, nor asked for."""
        head, packs = self.head(run), self._packs(run)
        wanted = sorted(set(seqs))
        if not all(head.first <= seq < head.count for seq in wanted):
            raise Conflict("an entry that is not held cannot be erased")
        entries = [entry.without_payload() for entry in self._sound(run, wanted)]
        if not all(entry.erasable for entry in entries):
            raise Forbidden("that entry was appended as permanent, and cannot be erased")
        packs.replace({entry.seq: entry for entry in entries})
        self.added.pop(run, None)
        settled = sum(self._lacking(run).delete(u64(seq)) for seq in wanted)
        if settled:
            self.changed[run] = replace(head, lacking=head.lacking - settled)

    def _sound(self, run: Run, seqs: Iterable[int]) -> Iterator[ext.Entry]:
        """The hash of a damaged payload must never take that payload's place."""
        stored = StoredRun(self.txn, run)
        for seq in seqs:
            if not (entry := stored.entry(seq)):
                self.suspects.add(run.log)
                raise Damage(run, seq, None, MISSING).error()
            yield entry

    def free(self, run: Run, seqs: Iterable[int]) -> None:
        """Erase those that are held and can be erased, and count their bytes no longer."""
        head = self.head(run)
        held = self._sound(run, (seq for seq in set(seqs) if seq < head.count))
        if entries := [entry for entry in held if entry.erasable]:
            self.erase(run, [entry.seq for entry in entries])
            # A payload's hash stays in its place.
            freed = sum(max(0, len(entry.payload or b"") - 32) for entry in entries)
            self.changed[run] = replace(self.heads[run], taken=head.taken - freed)

    def drop(self, run: Run, siblings: Iterable[Run]) -> None:
        """Forget a run of another's log, and with the log's last run, its tree."""
        if run.log == self._key.public:
            raise Forbidden("the own log cannot be dropped")
        for name in ("packs", "lacking"):
            self.txn[name].under(run.key).clear()
        self.changed[run] = EMPTY
        others = {*siblings, *(each for each in self.changed if each.log == run.log)}
        if not any(self.heads[each].count for each in others):
            for name in ("tiles", "checkpoints"):
                self.txn[name].under(run.log).clear()

    def restore(self, run: Run, seqs: Iterable[int]) -> None:
        """Ask again for payloads that were dropped."""
        head, lacking = self.head(run), self._lacking(run)
        absent = [e.seq for e in self._sound(run, sorted(set(seqs))) if e.payload is None]
        if wanted := [seq for seq in absent if lacking.get(u64(seq)) is None]:
            for seq in wanted:
                lacking.put(u64(seq), b"")
            self.changed[run] = replace(head, lacking=head.lacking + len(wanted))


def _leaf_claim(run: Run, entry: ext.Entry) -> _Subject:
    return 0, entry.position, Leaf(run.channel, entry.seq, entry.erasable, entry.digest)

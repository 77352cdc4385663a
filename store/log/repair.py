"""The changes that one transaction makes to mend a damaged run.

Nothing is put in that the signed tree does not vouch for, and nothing is taken out that it does.
"""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace

from ... import ext
from ..database import u64
from .audit import WAS_DAMAGED, StoredRun
from .batch import Verified
from .commit import Commit
from .damage import Damage, flips
from .runs import EMPTY, UNLIMITED, Run, Span
from .tiles import grow, overlay


class Repair:
    """Mends one run within a commit."""

    def __init__(self, commit: Commit, run: Run) -> None:
        self._commit, self._txn, self._run = commit, commit.txn, run
        self._head = commit.head(run)
        self._lacking = self._txn["lacking"].under(run.key)

    def _stored(self) -> StoredRun:
        return StoredRun(self._txn, self._run)

    def take(self, verified: Verified, erased: Container[int]) -> None:
        """Mend what is held from another's copy. The `erased` entries get no payload."""
        batch, head = verified.batch, self._head
        offered = batch.span.split(max(0, head.count - batch.span.first))[0].entries()
        if offered:
            self._take_tiles(verified)
            stored = self._stored()
            # Those of another branch do not fit the tree.
            self._take_entries(stored, list(filter(stored.is_sound, offered)), erased)

    def _take_tiles(self, verified: Verified) -> None:
        commit, head, signed = self._commit, self._head, verified.batch.checkpoint
        if commit.is_ahead(signed):
            return
        with suppress(ext.Disagreement):
            self._txn["tiles"].put_many(commit.merge_verified(verified).items())
            commit.keep_checkpoint(signed)
            stored, last = self._stored(), head.count - 1
            if not stored.proves(last, head.checkpoint) and stored.proves(last, signed):
                self._head = commit.changed[self._run] = replace(head, checkpoint=signed)

    def _take_entries(
        self, stored: StoredRun, offered: list[ext.Entry], erased: Container[int]
    ) -> None:
        if not offered:
            return
        rows = stored.packs.rows_around(offered[0].seq, offered[-1].seq)
        sound = self._sound_in(stored, rows)
        raw, filled = b"".join(row for _, row in rows), 0
        marks = {entry.seq: self._lacking.get(u64(entry.seq)) for entry in offered}
        if not (due := [e for e in offered if e.seq not in sound or marks[e.seq] == WAS_DAMAGED]):
            return
        for entry in due:
            mark = marks[entry.seq]
            is_absent = entry.seq not in sound and _was_absent(entry, raw)
            if entry.erasable and (entry.seq in erased or is_absent):
                sound[entry.seq] = entry.without_payload()
            elif entry.payload is not None:
                sound[entry.seq] = entry
                filled += self._lacking.delete(u64(entry.seq))
            elif entry.erasable:
                sound[entry.seq] = entry
                self._lacking.put(u64(entry.seq), WAS_DAMAGED if mark is None else mark)
        stored.packs.restack([span.first for span, _ in rows], sound)
        lacking = len(self._lacking.keys())
        head = replace(self._head, lacking=lacking, filled=self._head.filled + filled)
        self._commit.changed[self._run] = head

    def _sound_in(self, stored: StoredRun, rows: list[tuple[Span, bytes]]) -> dict[int, ext.Entry]:
        entries = (entry for span, _ in rows for entry in span.entries())
        return {e.seq: e for e in entries if e.seq < self._head.count and stored.is_sound(e)}

    def refile(self, damage: Damage) -> None:
        """Drop whatever stray bytes lie before a sound entry, if the rest of the rows is sound."""
        stored = self._stored()
        rows = stored.packs.rows_around(max(0, damage.seq - 1), damage.seq)
        sound = self._sound_in(stored, rows)
        if rows and len(sound) == rows[-1][0].first + rows[-1][0].length - rows[0][0].first:
            stored.packs.restack([span.first for span, _ in rows], sound)

    def retile(self, damage: Damage) -> None:
        """If it is the tree that is damaged, hash the nodes above the entries again."""
        stored, signed = self._stored(), self._head.checkpoint
        with suppress(ValueError):
            span = stored.packs.read(damage.seq, damage.length)
            leaves = ext.hash_leaves(self._run.channel, span.first, span.records)
            self._overwrite(stored.climb(span, leaves, signed) or {})

    def regrow(self) -> None:
        """Make the whole tree again, which takes every entry of the log."""
        log, tiles = self._run.log, self._txn["tiles"]
        heads = {run: head for run, head in self._commit.heads.items() if run.log == log}
        size, root, grown = grow(self._txn, heads) or (0, b"", {})
        if any((size, root) == (h.checkpoint.size, h.checkpoint.root) for h in heads.values()):
            stored = {log + key: tile for key, tile in tiles.under(log).scan()}
            for key in stored.keys() - grown.keys():
                tiles.delete(key)
            tiles.put_many(sorted(grown.items() - stored.items()))

    def correct_proof(self, damage: Damage) -> None:
        """Try each bit of the hashes that stand for other channels' entries."""
        stored, signed = self._stored(), self._head.checkpoint
        failing = (seq for seq in range(damage.seq, damage.stop) if not stored.proves(seq, signed))
        span, leaves, unsound = stored.read(next(failing, damage.seq), 1)
        if not unsound:
            proofs = flips(stored.proof(span, signed) or b"")
            climbs = (stored.climb(span, leaves, signed, proof) for proof in proofs)
            self._overwrite(next(filter(None, climbs), None) or {})

    def _overwrite(self, sound: dict[bytes, bytes]) -> None:
        tiles = self._txn["tiles"]
        for key, tile in sound.items():
            if (stored := tiles.get(key)) != tile:
                tiles.put(key, overlay(key, stored or b"", tile, lambda level, index: False))

    def correct_header(self, seq: int) -> None:
        """Try each bit that says where an entry is in the log, and how long."""
        stored = self._stored()
        for span, row in stored.packs.rows_around(seq, seq)[:1]:
            for changed in _with_header_flipped(span, row, seq):
                one = Span.of_row(span.first, changed).split(seq - span.first)[1].split(1)[0]
                for entry in filter(stored.is_sound, one.entries()):
                    # A tile whose key is damaged has the right leaves in the wrong place.
                    if stored.climb(one, stored.leaf_of(entry), self._head.checkpoint):
                        return stored.packs.put_row(span.first, changed)
        return None

    def put(self, entry: ext.Entry) -> None:
        """In the place of the damaged entry from which it was worked out."""
        stored = self._stored()
        if stored.is_sound(entry) and not stored.entry(entry.seq):
            stored.packs.replace({entry.seq: entry})

    def cut(self, count: int) -> None:
        """Keep only so many entries, which are sound, and await no payload as a damaged one."""
        stored, head, lacking = self._stored(), self._head, self._lacking
        for key, mark in list(lacking.scan()):
            if key >= u64(count):
                lacking.delete(key)
            elif mark:
                lacking.put(key, b"")
        rows = stored.packs.rows_around(max(0, count - 1), UNLIMITED)
        kept = {e.seq: e for span, _ in rows[:1] for e in span.entries() if e.seq < count}
        stored.packs.restack([span.first for span, _ in rows], kept)
        self._commit.changed[self._run] = EMPTY
        if last := kept.get(count - 1):
            self._commit.changed[self._run] = replace(
                head,
                count=count,
                end=last.position + 1,
                leaf=stored.leaf_of(last),
                lacking=len(lacking.keys()),
            )


def _was_absent(entry: ext.Entry, rows: bytes) -> bool:
    """Whether damaged rows show that they held only this entry's hash, of which half is enough."""
    digest, payload = entry.digest, entry.payload
    return (digest[:16] in rows or digest[16:] in rows) and not (payload and payload in rows)


def _with_header_flipped(span: Span, row: bytes, seq: int) -> Iterator[bytes]:
    offset = 8 + len(span.split(seq - span.first)[0].records)
    # A row begins with its position, and a record with two numbers of up to seven bytes.
    return flips(row, 0 if seq == span.first else offset, offset + 14)

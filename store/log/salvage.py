"""Copying what can be read of a damaged file into a new one, with each row under its right key.

A damaged key misleads LMDB's searches for the rows around it, and a damaged page hides them. No
change within the file undoes either.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from ...base.errors import StoreFailed
from ..database import Database, Txn
from .audit import StoredRun
from .commit import TABLES
from .damage import flips
from .runs import Head, Run, Span

_ROWS = 500

logger = logging.getLogger("kithmesh.store")


def salvage(source: Database, target: Database, heads: Mapping[Run, Head]) -> None:
    doubtful: list[tuple[bytes, bytes]] = []
    # Entries last, since the tree says which of them are sound.
    for name in (*(name for name in TABLES if name not in ("heads", "packs")), "packs"):
        rows = _readable(source, name)
        while some := list(islice(rows, _ROWS)):
            with target.write() as txn:
                for key, row in some:
                    if name != "packs" or _is_at_home(txn, key, row):
                        txn[name].put(key, row)
                    else:
                        doubtful.append((key, row))
    with target.write() as txn:
        txn["heads"].put_many(sorted((run.key, head.encode()) for run, head in heads.items()))
        for key, row in doubtful:
            near = (each for each in flips(key) if _is_held(heads, each))
            homes = (each for each in near if _is_at_home(txn, each, row))
            if home := next(homes, None):
                txn["packs"].put(home, row)
            elif _is_held(heads, key) and not _run_at(txn, key).entry(int.from_bytes(key[64:])):
                txn["packs"].put(key, row)


def _readable(database: Database, name: str) -> Iterator[tuple[bytes, bytes]]:
    """From the first row on, and if a page stops that, from the last row back."""
    for reverse in (False, True):
        with suppress(StoreFailed), database.read() as txn:
            yield from (row for row in txn[name].scan(reverse=reverse) if 0 < len(row[0]) < 512)
            return
    # The rows between the two may be the only copy, which an expert could still get at.
    with suppress(OSError):
        os.link(database.path, kept := f"{database.path}.damaged")
        logger.warning("a page of %s cannot be read: the file is kept as %s", database.path, kept)


def _run_at(txn: Txn, key: bytes) -> StoredRun:
    return StoredRun(txn, Run.from_key(key))


def _is_held(heads: Mapping[Run, Head], key: bytes) -> bool:
    head = heads.get(Run.from_key(key))
    return len(key) == 72 and head is not None and int.from_bytes(key[64:]) < head.count


def _is_at_home(txn: Txn, key: bytes, row: bytes) -> bool:
    """Whether the row's first entry is the one that the key names."""
    if len(key) != 72:
        return False
    first = Span.of_row(int.from_bytes(key[64:]), row).split(1)[0]
    return any(map(_run_at(txn, key).is_sound, first.entries()))

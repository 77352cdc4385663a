"""Copying what can be read of a damaged file into a new one, with each row under its right key.

A damaged key misleads LMDB's searches for the rows around it, and a damaged page hides them. No
change within the file undoes either.
"""

import logging
import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from ...base.errors import StoreFailed
from ...base.files import reporting, sync_directory
from ..database import Database, Txn, remove_database, u64
from ..structure import is_well_formed
from .audit import StoredRun
from .commit import TABLES, VERSION
from .damage import flips
from .pages import Pages
from .runs import Head, Run, Span

REMEDY = "restore it from a copy, or remove it and get back from peers what they hold"
_ROWS = 500
# Checking the pages of this much takes about 40 ms, so it is done at every start.
_ALWAYS_CHECKED = 64 << 20

logger = logging.getLogger("kithmesh.store")


def kept_copy(path: Path) -> Path:
    """Where a file stays if rows of it could not be read."""
    return Path(f"{path}.damaged")


@contextmanager
def with_sound_pages(path: Path) -> Generator[None]:
    """Around the use of a file, which is first rewritten if its pages could crash LMDB.

    A large one is checked only if its last use did not end well, as after such a crash.
    """
    in_use, size = Path(f"{path}-in-use"), path.stat().st_size if path.exists() else 0
    if size and (size <= _ALWAYS_CHECKED or in_use.exists()):
        with reporting(path):
            _mend_pages(path)
    with suppress(OSError):
        if size > _ALWAYS_CHECKED:
            in_use.touch(0o600)
    try:
        yield
    finally:
        in_use.unlink(missing_ok=True)


def _mend_pages(path: Path) -> None:
    with closing(Pages(path)) as pages:
        is_misnamed = any(_meant(name) not in (None, name) for name in pages.tables)
        if not is_misnamed and is_well_formed(path):
            return
        is_ours = (b"version", u64(VERSION)) in _rows(pages, "meta")
        if not is_ours or not {b"heads", b"packs", b"tiles"} <= set(map(_meant, pages.tables)):
            raise StoreFailed(f"{path} is damaged: {REMEDY}")
        logger.warning("pages of %s are damaged, so it is written anew", path)
        remove_database(new := Path(f"{path}-new"))
        try:
            with closing(Database(new, TABLES, VERSION, REMEDY, durable=False)) as fresh:
                for name in TABLES:
                    for some in _in_lots(_rows(pages, name)):
                        with fresh.write() as txn:
                            txn[name].put_many(some)
                fresh.sync()
            _keep_if_incomplete(pages, path)
            pages.close()
            new.replace(path)
            sync_directory(path.parent)
        finally:
            remove_database(new)


def salvage(path: Path, target: Database, heads: Mapping[Run, Head]) -> None:
    """Of a file that is open, and whose heads are known."""
    doubtful: list[tuple[bytes, bytes]] = []
    with reporting(path), closing(Pages(path)) as pages:
        if b"packs" not in pages.tables:
            raise StoreFailed(f"{path} is damaged: {REMEDY}")
        # Entries last, since the tree says which of them are sound.
        for name in (*(name for name in TABLES if name not in ("heads", "packs")), "packs"):
            for some in _in_lots(_rows(pages, name)):
                with target.write() as txn:
                    for key, row in some:
                        if name != "packs" or _is_at_home(txn, key, row):
                            txn[name].put(key, row)
                        else:
                            doubtful.append((key, row))
        _keep_if_incomplete(pages, path)
    with target.write() as txn:
        txn["heads"].put_many(sorted((run.key, head.encode()) for run, head in heads.items()))
        for key, row in doubtful:
            near = (each for each in flips(key) if _is_held(heads, each))
            homes = (each for each in near if _is_at_home(txn, each, row))
            if home := next(homes, None):
                txn["packs"].put(home, row)
            elif _is_held(heads, key) and not _run_at(txn, key).entry(int.from_bytes(key[64:])):
                txn["packs"].put(key, row)


def _meant(name: bytes) -> bytes | None:
    """The table that has this name, but perhaps for one bit."""
    known = {b"meta", *map(str.encode, TABLES)}
    return name if name in known else next(filter(known.__contains__, flips(name)), None)


def _rows(pages: Pages, table: str) -> Iterator[tuple[bytes, bytes]]:
    for name, record in pages.tables.items():
        if _meant(name) == table.encode():
            yield from pages.rows(record)


def _in_lots(rows: Iterator[tuple[bytes, bytes]]) -> Iterator[list[tuple[bytes, bytes]]]:
    while some := list(islice(rows, _ROWS)):
        yield some


def _keep_if_incomplete(pages: Pages, path: Path) -> None:
    """What could not be read may be the only copy, which an expert could still get at."""
    if not pages.is_complete:
        with suppress(OSError):
            os.link(path, kept_copy(path))
            logger.warning("rows of %s cannot be read: it is kept as %s", path, kept_copy(path))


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

"""Copying what can be read of a damaged file into a new one, with each row under its right key.

A damaged key misleads LMDB's searches for the rows around it, and a damaged page hides them. No
change within the file undoes either.
"""

from collections.abc import Generator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from ...base.errors import StoreFailed
from ...base.files import reporting
from ..database import Database, Txn
from ..pages import Pages
from ..structure import UseMark
from .audit import StoredRun
from .commit import TABLES, VERSION
from .damage import flips
from .rewriting import Layout, keep_if_incomplete, mend_pages
from .runs import Head, Run, Span

REMEDY = "restore it from a copy, or remove it and get back from peers what they hold"
_LAYOUT = Layout(TABLES, ("heads", "packs", "tiles"), VERSION, REMEDY, ("heads", "packs"))


@contextmanager
def with_sound_pages(path: Path) -> Generator[bool]:
    """Around the use of a file. Gives whether it had to be rewritten, lest its pages crash LMDB."""
    mark = UseMark(path)
    is_due = not mark.is_large or (mark.has_crashed and not mark.is_spared)
    is_rewritten = is_due and path.exists() and path.stat().st_size and mend_pages(path, _LAYOUT)
    mark.set()
    try:
        yield bool(is_rewritten)
    finally:
        mark.clear()


def salvage(path: Path, target: Database, heads: Mapping[Run, Head]) -> None:
    """Of a file that is open, and whose heads are known."""
    doubtful: list[tuple[bytes, bytes]] = []
    with reporting(path), closing(Pages(path)) as pages:
        if b"packs" not in pages.tables:
            raise StoreFailed(f"{path} is damaged: {REMEDY}")
        # Entries last, since the tree says which of them are sound.
        for name in (*(name for name in TABLES if name not in ("heads", "packs")), "packs"):
            for some in _LAYOUT.lots(pages, name):
                with target.write() as txn:
                    for key, row in some:
                        if name != "packs" or _is_at_home(txn, key, row):
                            txn[name].put(key, row)
                        else:
                            doubtful.append((key, row))
        keep_if_incomplete(pages, path)
    with target.write() as txn:
        txn["heads"].put_many(sorted((run.key, head.encode()) for run, head in heads.items()))
        for key, row in doubtful:
            near = (each for each in flips(key) if _is_held(heads, each))
            homes = (each for each in near if _is_at_home(txn, each, row))
            if home := next(homes, None):
                txn["packs"].put(home, row)
            elif _is_held(heads, key) and not _run_at(txn, key).entry(int.from_bytes(key[64:])):
                txn["packs"].put(key, row)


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

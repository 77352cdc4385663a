"""Search. Each sight has a full-text table of its own, its shelf.

BM25 weighs a word by how rare it is. In one table for all, hidden notes would show in the ranking.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from ....store.projections.search import TOKENIZER, words
from ..notes import Content
from . import paths
from .index import Index
from .query import Query
from .visibility import FRIEND, OWNER, STRANGER, VisibleFiles, name_of

_LASTING = {*map(name_of, (OWNER, FRIEND, STRANGER))}
_MOST_SHELVES = 16
# A row's number is its file's slot, and then which of the file's passages it is.
_SHIFT = 24
# What a word counts for in a title or an alias, in a heading or a tag, and in the text.
_WEIGHTS = "4, 2, 1"


class Place(NamedTuple):
    path: str
    passage: int


class Shelves:
    """Blocking, and for one thread at a time. A shelf is brought up to date when it is used."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._stocked: dict[str, tuple[VisibleFiles, dict[int, str]]] = {}  # the latest used last
        with index.using() as db:
            names = db.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
            for name in {name for (name,) in names} - _LASTING:
                _drop(db, name)

    def stock(self, sight: VisibleFiles) -> dict[int, str]:
        """The paths on its shelf, by slot."""
        name = name_of(sight.viewers)
        stocked, slots = self._stocked.pop(name, (None, dict[int, str]()))
        if stocked is not sight:
            with self._index.using() as db:
                slots = self._restock(db, name, sight)
                if len(self._stocked) >= _MOST_SHELVES:
                    _drop(db, oldest := next(n for n in self._stocked if n not in _LASTING))
                    del self._stocked[oldest]
        self._stocked[name] = sight, slots
        return slots

    def _restock(self, db: sqlite3.Connection, name: str, sight: VisibleFiles) -> dict[int, str]:
        db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {name} "
            f'USING fts5(title, heading, text, tokenize = "porter {TOKENIZER}")'
        )
        # For fewer and larger merges.
        db.execute(
            f"INSERT INTO {name} ({name}, rank) VALUES ('hashsize', 16777216), ('automerge', 16)"
        )
        wanted = {path: entry.key for path, entry in sight.files.items() if entry.key}
        slots: dict[int, str] = {}
        held = db.execute("SELECT slot, path, key FROM shelved WHERE shelf = ?", (name,))
        for slot, path, key in held.fetchall():
            if wanted.get(path) == key:
                slots[slot] = path
                del wanted[path]
            else:
                rows = slot << _SHIFT, (slot + 1) << _SHIFT
                db.execute(f"DELETE FROM {name} WHERE rowid >= ? AND rowid < ?", rows)
                db.execute("DELETE FROM shelved WHERE slot = ?", (slot,))
        (last,) = db.execute("SELECT coalesce(max(slot), 0) FROM shelved").fetchone()
        new = [(slot, name, *each) for slot, each in enumerate(wanted.items(), last + 1)]
        db.executemany("INSERT INTO shelved VALUES (?, ?, ?, ?)", new)
        content = self._index.content
        db.executemany(
            f"INSERT INTO {name} (rowid, title, heading, text) VALUES (?, ?, ?, ?)",
            (row for slot, _, path, key in new for row in _rows(slot, path, content(key), sight)),
        )
        slots |= {slot: path for slot, _, path, _ in new}
        return slots

    def rank(self, sight: VisibleFiles, query: Query, most: int) -> list[Place]:
        """Each file's best passage, the best first."""
        slots, name = self.stock(sight), name_of(sight.viewers)
        scored, files = list[tuple[float, Place]](), set[int]()
        with self._index.using() as db:
            select = f"SELECT bm25({name}, {_WEIGHTS}), rowid FROM {name} WHERE {name} MATCH ?"
            for score, row in db.execute(f"{select} ORDER BY 1", (query.expression,)):
                # Slots depend on the order in which files came, so paths must settle a tie.
                if len(files) >= most and score != scored[-1][0]:
                    break
                scored.append((score, Place(slots[row >> _SHIFT], row % (1 << _SHIFT))))
                files.add(row >> _SHIFT)
        return best_of(scored)[:most]


def best_of(scored: Iterable[tuple[float, Place]]) -> list[Place]:
    """One for each file, by the lowest score."""
    best: dict[str, Place] = {}
    for _, place in sorted(scored):
        best.setdefault(place.path, place)
    return [*best.values()]


def _rows(
    slot: int, path: str, content: Content, sight: VisibleFiles
) -> Iterable[tuple[int, str, str, str]]:
    for number, (heading, text) in enumerate(content.passages(is_owner=sight.is_owner)):
        # With the title in every passage, the shortest would be taken for the best.
        title = ""
        if number == 0:
            title = " ".join([paths.title(path), *content.aliases])
            heading = " ".join([heading, *content.tags, content.category or ""])
        yield slot << _SHIFT | number, words(title), words(heading), words(text)


def _drop(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM shelved WHERE shelf = ?", (name,))
    db.execute(f"DROP TABLE {name}")

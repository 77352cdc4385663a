"""Full-text search. Each set of viewers has a table of its own, of the files that it sees.

BM25 weighs a word by how rare it is. In one table for all, hidden notes would show in the ranking.
The stored schema calls such a table a shelf.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from ....store.projections.search import TOKENIZER, words
from .. import paths
from ..notes import Content
from .index import Index
from .query import Query
from .visibility import FRIEND, OWNER, STRANGER, VisibleFiles, name_of

_LASTING = {*map(name_of, (OWNER, FRIEND, STRANGER))}
_MOST_TABLES = 16
# A row's number is its file's slot, and then which of the file's passages it is.
_SHIFT = 24
# What a word counts for in a title or an alias, in a heading or a tag, and in the text.
_WEIGHTS = "4, 2, 1"


class PassageId(NamedTuple):
    """A file, and the number of one of its passages."""

    path: str
    passage: int


class SearchTables:
    """Blocking, and for one thread at a time. A table is brought up to date when it is used."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._refreshed: dict[str, tuple[VisibleFiles, dict[int, str]]] = {}  # the latest used last
        with index.using() as db:
            names = db.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
            for name in {name for (name,) in names} - _LASTING:
                _drop(db, name)

    def refresh(self, visible: VisibleFiles) -> dict[int, str]:
        """Make the viewers' table hold just these files. Returns their paths by slot."""
        name = name_of(visible.viewers)
        refreshed, slots = self._refreshed.pop(name, (None, dict[int, str]()))
        if refreshed is not visible:
            with self._index.using() as db:
                slots = self._fill(db, name, visible)
                if len(self._refreshed) >= _MOST_TABLES:
                    _drop(db, oldest := next(n for n in self._refreshed if n not in _LASTING))
                    del self._refreshed[oldest]
        self._refreshed[name] = visible, slots
        return slots

    def _fill(self, db: sqlite3.Connection, name: str, visible: VisibleFiles) -> dict[int, str]:
        db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {name} "
            f'USING fts5(title, heading, text, tokenize = "porter {TOKENIZER}")'
        )
        # These options make for fewer and larger merges.
        db.execute(
            f"INSERT INTO {name} ({name}, rank) VALUES ('hashsize', 16777216), ('automerge', 16)"
        )
        wanted = {path: entry.key for path, entry in visible.files.items() if entry.key}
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
            (row for slot, _, path, key in new for row in _rows(slot, path, content(key), visible)),
        )
        slots |= {slot: path for slot, _, path, _ in new}
        return slots

    def rank(self, visible: VisibleFiles, query: Query, most: int) -> list[PassageId]:
        """Each file's best passage, the best first."""
        slots, name = self.refresh(visible), name_of(visible.viewers)
        scored, files = list[tuple[float, PassageId]](), set[int]()
        with self._index.using() as db:
            select = f"SELECT bm25({name}, {_WEIGHTS}), rowid FROM {name} WHERE {name} MATCH ?"
            for score, row in db.execute(f"{select} ORDER BY 1", (query.expression,)):
                # Slots depend on the order in which files came, so paths must settle a tie.
                if len(files) >= most and score != scored[-1][0]:
                    break
                scored.append((score, PassageId(slots[row >> _SHIFT], row % (1 << _SHIFT))))
                files.add(row >> _SHIFT)
        return best_of(scored)[:most]


def best_of(scored: Iterable[tuple[float, PassageId]]) -> list[PassageId]:
    """The passage of each file that has the lowest score, the lowest first."""
    best: dict[str, PassageId] = {}
    for _, place in sorted(scored):
        best.setdefault(place.path, place)
    return [*best.values()]


def _rows(
    slot: int, path: str, content: Content, visible: VisibleFiles
) -> Iterable[tuple[int, str, str, str]]:
    for number, (heading, text) in enumerate(content.passages(is_owner=visible.is_owner)):
        # With the title in every passage, the shortest would be taken for the best.
        title = ""
        if number == 0:
            title = " ".join([paths.title(path), *content.aliases])
            heading = " ".join([heading, *content.tags, content.category or ""])
        yield slot << _SHIFT | number, words(title), words(heading), words(text)


def _drop(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM shelved WHERE shelf = ?", (name,))
    db.execute(f"DROP TABLE {name}")

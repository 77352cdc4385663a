"""Full-text search in SQLite FTS5. The index is derived, and can always be made again."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Generator, Iterable
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ...base.errors import Invalid, StoreFailed, TooLarge
from ..database import FileDamaged

VERSION = 2
MAX_QUERY = 1000
# Scripts that put no spaces between words, or join endings to them, and emoji. Each character is
# indexed as a word and searched for as a phrase, which finds words of any length.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u2e80-\u2fdf\u3005-\u3007\u3040-\u30ff"
    "\u3100-\u318f\u31f0-\u31ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\U0001f000-\U0001faff\U00020000-\U000323af]"
)
_VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_TERM = re.compile(r'"([^"]*)"|([^\s"]+)')
TOKENIZER = "unicode61 remove_diacritics 2 categories 'L* N* M* Co So'"
_SCHEMA = f"""
    CREATE VIRTUAL TABLE texts USING fts5(
        words, label UNINDEXED, columnsize = 0,
        tokenize = "{TOKENIZER}"
    );
    INSERT INTO texts (texts, rank) VALUES ('hashsize', 16777216), ('automerge', 16);
    CREATE TABLE position (number INTEGER NOT NULL);
    INSERT INTO position VALUES (0);
"""


# A place, by which results come in descending order, and then a scope.
_PLACE_BYTES, _LABEL_BYTES = 40, 72
# One statement for all, since each that Python runs has to win the GIL back from a busy node.
_INSERT = f"""
    INSERT OR REPLACE INTO texts (rowid, words, label)
    SELECT CAST(substr(:numbers, key * 20 + 1, 20) AS INTEGER), value,
           substr(:labels, key * {_LABEL_BYTES} + 1, {_LABEL_BYTES})
    FROM json_each(:texts)
"""


class Documents(NamedTuple):
    """Changes to a search index: texts and labels to add, and those to remove, by number."""

    texts: dict[int, str]
    labels: dict[int, bytes]
    gone: set[int]

    def fingerprints(self) -> dict[int, int]:
        return {n: hash((words(text).encode(), self.labels[n])) for n, text in self.texts.items()}


def _is_damage(error: sqlite3.Error) -> bool:
    """As against a disk that is full or failing, on which a new file would do no better."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)


def failure_of(path: Path | None, error: sqlite3.Error) -> StoreFailed:
    if _is_damage(error):
        return FileDamaged(f"{path} is damaged ({error}): run `kith verify`, which makes it again")
    return StoreFailed(f"{path} failed ({error}): check the disk and its space")


def is_intact(db: sqlite3.Connection) -> bool:
    """Whether SQLite's pages are in order, and each full-text index agrees with its rows."""
    try:
        # Or the pages would be checked as they were when they were cached.
        db.execute("PRAGMA shrink_memory")
        with db:
            for name in _full_text_tables(db):
                db.execute(f"INSERT INTO {name} ({name}) VALUES ('integrity-check')")
        return db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    except sqlite3.Error as error:
        return not _is_damage(error)
    except UnicodeError:
        return False


def delete_index(path: Path) -> None:
    """Remove an SQLite file that is not open, with its side files."""
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def vacuum_index(path: Path) -> None:
    """Rewrite an SQLite file that is not open, so that it holds no trace of deleted rows."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            for name in _full_text_tables(db):
                db.execute(f"INSERT INTO {name} ({name}) VALUES ('optimize')")
            db.executescript("PRAGMA temp_store = MEMORY; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        if not _is_damage(error):
            raise failure_of(path, error) from error
        delete_index(path)


def _full_text_tables(db: sqlite3.Connection) -> list[str]:
    rows = db.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
    return [name for (name,) in rows]


def words(text: str) -> str:
    if not text.isascii():
        text = _VARIATION_SELECTORS.sub("", unicodedata.normalize("NFKC", text)).casefold()
        text = _UNSPACED.sub(r" \g<0> ", text)
    return text.replace("\0", " ")


def _match(query: str) -> str:
    """Every word or quoted phrase as an FTS5 string, so that nothing in it is an operator."""
    if len(query) > MAX_QUERY:
        raise TooLarge(f"a search is at most {MAX_QUERY} characters")
    terms = [
        '"{}"{}'.format(words(phrase or word).replace('"', " "), "*" if word.endswith("*") else "")
        for phrase, word in _TERM.findall(query.encode(errors="replace").decode())
    ]
    if not terms:
        raise Invalid("say what to search for")
    return " ".join(terms)


class SearchIndex:
    """A full-text index in a file, or with no path in memory. It blocks: use one thread."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        try:
            self._open()
        except (StoreFailed, UnicodeError):
            self.clear()

    def _open(self) -> None:
        if self._path:
            self._path.touch(mode=0o600)
        self._db = sqlite3.connect(self._path or ":memory:", check_same_thread=False)
        with self._reporting():
            # An exclusive lock needs no shared-memory file, so it opens on a full disk too.
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; "
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF"
            )
            if self._db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                self._db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {VERSION}; COMMIT")
            select = "SELECT CAST(total(number) AS INTEGER) FROM position"
            self.position: int = max(0, self._db.execute(select).fetchone()[0])

    @contextmanager
    def _reporting(self) -> Generator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise failure_of(self._path, error) from error

    def update(self, documents: Documents, position: int) -> None:
        numbers = sorted(documents.texts)
        given = {
            "texts": json.dumps([words(documents.texts[n]) for n in numbers], ensure_ascii=False),
            "numbers": b"%20d" * len(numbers) % tuple(numbers),
            "labels": b"".join([documents.labels[number] for number in numbers]),
        }
        with self._reporting(), self._db:
            self._db.executemany("DELETE FROM texts WHERE rowid = ?", zip(documents.gone))
            self._db.execute(_INSERT, given)
            self._db.execute("UPDATE position SET number = ?", (position,))
        self.position = position

    def is_sound(self) -> bool:
        return is_intact(self._db)

    def fingerprints(self) -> dict[int, int]:
        """Of each document, as `Documents.fingerprints` gives them."""
        with self._reporting():
            rows = self._db.execute("SELECT rowid, CAST(words AS BLOB), label FROM texts")
            return {number: hash((text, label)) for number, text, label in rows}

    def find(
        self, query: str, scopes: Iterable[bytes], before: bytes | None, most: int
    ) -> list[bytes]:
        """The places of the documents that hold every term."""
        allowed = set(scopes)
        with self._reporting():
            self._db.create_function("allowed", 1, allowed.__contains__)
            rows = self._db.execute(
                f"SELECT substr(label, 1, {_PLACE_BYTES}) AS place FROM texts WHERE texts MATCH ? "
                f"AND place < ? AND allowed(substr(label, {_PLACE_BYTES} + 1)) "
                "ORDER BY place DESC LIMIT ?",
                (_match(query), before or b"\xff", most),
            )
            return [place for (place,) in rows]

    def clear(self) -> None:
        """Start over in a new file, which holds no trace of what the old one did."""
        self.close()
        if self._path:
            delete_index(self._path)
        self._open()

    def close(self) -> None:
        self._db.close()

"""What was read of each file, in SQLite. All of it can be made again from the files."""

import sqlite3
import time
from collections.abc import Collection, Generator, Iterable, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, get_args
from zlib import crc32

from ....base.errors import StoreFailed
from ....base.files import reporting
from ....store.projections.search import delete_index, failure_of, is_intact
from ..notes import Consent, Content, Kind
from .links import key_of

FILE_NAME = "vault.db"
UNAVAILABLE = "it cannot be read: "
_CONSENTS = (None, *get_args(get_args(Consent)[0]))
_VERSION = 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE files (path PRIMARY KEY, stamp, digest, key, kind, consent, problem) WITHOUT ROWID;
    CREATE TABLE contents (key PRIMARY KEY, content);
    CREATE TABLE mentions (key, name, PRIMARY KEY (key, name)) WITHOUT ROWID;
    CREATE INDEX mentioned ON mentions (name);
    CREATE TABLE shelved (slot INTEGER PRIMARY KEY, shelf, path, key);
    CREATE TABLE vectors (model, text, vector, PRIMARY KEY (model, text));
    CREATE TABLE facts (name PRIMARY KEY, value);
    PRAGMA user_version = {_VERSION};
    COMMIT;
"""


class IndexEntry(NamedTuple):
    """What the index knows of one file."""

    stamp: str  # of the file when it was read and of the plugins that read it; after @, its expiry
    digest: str
    key: str | None  # of its content, if it could be read
    kind: Kind
    consent: Consent
    problem: str | None

    @property
    def is_expired(self) -> bool:
        """Whether a date in its frontmatter has come since it was read."""
        return "@" in self.stamp and float(self.stamp.partition("@")[2]) <= time.time()

    @property
    def is_unavailable(self) -> bool:
        """Whether the disk did not give the file, which says nothing of what its owner wants."""
        return self.key is None and (self.problem or "").startswith(UNAVAILABLE)


def _with_checksum(key: str, content: str) -> str:
    return f"{content}{crc32(f'{key}{content}'.encode()):08x}"


def _checked(key: str, row: str) -> str:
    """A row's content, if its checksum fits. A row of the first release is bare JSON."""
    if row.endswith("]"):
        return row
    if _with_checksum(key, row[:-8]) != row:
        raise sqlite3.DatabaseError("a note does not match its checksum")
    return row[:-8]


class Index:
    """The database of one vault. Its methods block, and are for one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._open()
        except StoreFailed:
            self.clear()

    def _open(self) -> None:
        with reporting(self._path):
            self._path.touch(mode=0o600)
        self._db = sqlite3.connect(self._path, check_same_thread=False)
        with self.using() as db:
            db.executescript(
                "PRAGMA page_size = 16384; PRAGMA cache_size = -32768; PRAGMA secure_delete = OFF; "
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; "
                "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; "
                "PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 0"
            )
            if db.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
                db.executescript(_SCHEMA)

    @contextmanager
    def using(self) -> Generator[sqlite3.Connection]:
        """A transaction, whose errors are raised as `StoreFailed`."""
        try:
            with self._db:
                yield self._db
        except sqlite3.Error as error:
            raise failure_of(self._path, error) from error

    def is_sound(self) -> bool:
        """Whether all is as it was stored. A wrong path or stamp is put right by any scan."""
        if not is_intact(self._db):
            return False
        with self.using() as db:
            keys = {key for key, row in db.execute("SELECT * FROM contents") if _checked(key, row)}
        return all(
            (kind in get_args(Kind) and consent in _CONSENTS)
            and (key is None or (key in keys and key.startswith(digest)))
            for _, digest, key, kind, consent, _ in self.entries().values()
        )

    def fact(self, name: str) -> str | None:
        with self.using() as db:
            row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row and row[0]

    def set_fact(self, name: str, value: str) -> None:
        with self.using() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def entries(self) -> dict[str, IndexEntry]:
        with self.using() as db:
            return {row[0]: IndexEntry._make(row[1:]) for row in db.execute("SELECT * FROM files")}

    def keep(self, contents: Mapping[str, Content]) -> None:
        """Store contents by key. Nobody is shown one until an entry has its key."""
        names = {
            (key, key_of(link.target))
            for key, content in contents.items()
            for link in content.links_for(is_owner=True)
        }
        with self.using() as db:
            rows = (
                (key, _with_checksum(key, content.encode())) for key, content in contents.items()
            )
            db.executemany("REPLACE INTO contents VALUES (?, ?)", rows)
            db.executemany("REPLACE INTO mentions VALUES (?, ?)", sorted(names))

    def update(
        self, changed: Mapping[str, IndexEntry], gone: Iterable[str], keys: Collection[str]
    ) -> None:
        """Store the changed entries, and drop the contents that have none of the `keys`."""
        with self.using() as db:
            db.executemany("DELETE FROM files WHERE path = ?", zip(gone))
            rows = ((path, *entry) for path, entry in changed.items())
            db.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            unused = [row for row in db.execute("SELECT key FROM contents") if row[0] not in keys]
            db.executemany("DELETE FROM contents WHERE key = ?", unused)
            db.executemany("DELETE FROM mentions WHERE key = ?", unused)

    def content(self, key: str | None) -> Content:
        row = self._db.execute("SELECT content FROM contents WHERE key = ?", (key,)).fetchone()
        return Content.decode(_checked(key or "", row[0])) if row else Content()

    def mentioning(self, path: str) -> set[str]:
        """The keys of the contents that may link to a path."""
        rows = self._db.execute("SELECT key FROM mentions WHERE name = ?", (key_of(path),))
        return {key for (key,) in rows}

    def clear(self) -> None:
        self.close()
        with reporting(self._path):
            delete_index(self._path)
        self._open()

    def close(self) -> None:
        self._db.close()

"""Reading a file of views of version 1, which had no checksums and no state journal."""

from contextlib import closing, suppress
from pathlib import Path

from ..database import Database, Row, u64
from ..log.pages import Pages
from .snapshot import KEPT_BY_REBUILD, TABLES


def convert(path: Path, fresh: Database) -> None:
    with closing(Database(path, TABLES, 1, "it is made again from the logs")) as old:
        for name in TABLES:
            for rows in old.stretches(name):
                with fresh.write() as txn:
                    txn[name].put_many(rows)


def convert_damaged(path: Path, fresh: Database) -> None:
    """Take the local tables, which nothing else holds, from pages that LMDB cannot walk."""
    with suppress(OSError, ValueError), closing(Pages(path)) as pages:

        def rows(name: str) -> list[Row]:
            return [*pages.rows(table)] if (table := pages.tables.get(name.encode())) else []

        if rows("meta") == [(b"version", u64(1))]:
            with fresh.write() as txn:
                for name in KEPT_BY_REBUILD:
                    txn[name].put_many(rows(name))

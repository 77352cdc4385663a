"""New files that are made beside a database, to take its place.

LMDB leaves deleted bytes in free space, so only a new file is sure to be without them.
"""

from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from .database import Database
from .wal import wal_of

# After a file's name: a successor that is made while it rests, and one made while it is in use.
NEW, COPY = "-new", "-copy"


def remove_database(path: Path) -> None:
    for each in (path, Path(f"{path}-lock"), wal_of(path)):
        each.unlink(missing_ok=True)


def remove_successors(path: Path) -> None:
    """Those that a crash has left, which may hold what has since been erased."""
    for suffix in (NEW, COPY):
        remove_database(Path(f"{path}{suffix}"))


@contextmanager
def successor_of(database: Database, suffix: str = NEW) -> Generator[Database]:
    """An empty file of the same tables, which is deleted unless it takes the database's place."""
    remove_database(path := Path(f"{database.path}{suffix}"))
    try:
        with closing(database.blank(path)) as fresh:
            yield fresh
    finally:
        remove_database(path)

"""Damage to stored files, as a failing disk does it: in place, and under a running node too."""

import gc
from contextlib import contextmanager, suppress

import lmdb

from kithmesh.base.errors import StoreFailed
from kithmesh.store.database import Database
from kithmesh.store.projections import ViewsFile


def flip_at(path, offset, mask=1):
    with path.open("r+b") as file:
        file.seek(offset)
        stored = file.read((mask.bit_length() + 7) // 8)
        file.seek(offset)
        file.write((int.from_bytes(stored) ^ mask).to_bytes(len(stored)))


def flush(path):
    """If this process has that database open, put its recent rows in the file, to be damaged."""
    for database in gc.get_referrers(Database, ViewsFile):
        if (
            type(database) in (Database, ViewsFile)
            and database.path == path
            and getattr(database, "_wal", None)
        ):
            with suppress(StoreFailed):
                database.flush()


def places_of(path, needle):
    flush(path)
    data, places = path.read_bytes(), [-1]
    while (place := data.find(needle, places[-1] + 1)) >= 0:
        places.append(place)
    return places[1:]


def flip_in(path, needle, index=0, mask=1):
    """In every copy of the bytes, since free pages hold older ones."""
    places = places_of(path, needle)
    assert places
    for place in places:
        flip_at(path, place + index, mask)


def overwrite_from(path, needle, length):
    """As a bad sector does."""
    with path.open("r+b") as file:
        for place in places_of(path, needle):
            file.seek(place)
            file.write(bytes(length))


# More than one byte, so that only another copy can heal it.
GARBLE = 0x5555


@contextmanager
def tables_of(path):
    """Of a closed file: a function that gives a table's rows."""
    with (
        lmdb.open(str(path), subdir=False, max_dbs=64, readonly=True, lock=False) as env,
        env.begin() as txn,
    ):
        yield lambda name: list(txn.cursor(env.open_db(name.encode(), txn, create=False)))

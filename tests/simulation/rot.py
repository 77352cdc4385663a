"""Bits that flip in a host's stored files, while it runs or before it starts again."""

import lmdb

from kithmesh.api import StoreFailed

from ..damage import flip_at, places_of

LOG_TABLES = ("packs", "packs", "packs", "tiles", "heads")


def in_a_row(draw, database, tables):
    """The file, some bytes in it that are of one row, and which of those is to change."""
    try:
        with database.read() as txn:
            rows = list(txn.stored(table := draw.choice(tables)).scan())
    except (StoreFailed, lmdb.Error):
        return None
    if not rows:
        return None
    key, row = draw.choice(rows)
    # LMDB puts a key's length before it, and a large row on pages of its own.
    needle = row if len(row) > 1500 else len(key).to_bytes(2, "little") + key + row
    first = 0 if needle is row else 2
    headers = range(max(first, len(needle) - len(row) - 8), len(needle))[:20]
    index = draw.choice(draw.choice((range(first, len(needle)), headers)))
    return database.path, needle, index, table


def in_a_file(draw, path):
    """Past the byte that says which release wrote it."""
    data = path.read_bytes()
    return (path, data, draw.randrange(1, len(data)), "") if len(data) > 1 else None


def flip(draw, path, needle, index):
    """In every copy of the bytes. There is none if they have been written anew since."""
    bit = 1 << draw.randrange(8)
    for place in places_of(path, needle) if path.exists() else ():
        flip_at(path, place + index, bit)

"""Writing an LMDB file anew from its rows, before it is opened, if its pages are damaged."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...base.errors import StoreFailed
from ...base.files import reporting, sync_directory
from ..database import META, Database, u64
from ..pages import Pages
from ..structure import is_well_formed
from ..successors import NEW, remove_database
from .damage import flips

_ROWS = 500

logger = logging.getLogger("kithmesh.store")


class Layout(NamedTuple):
    """What one kind of file holds."""

    tables: Sequence[str]
    essential: Sequence[str]  # the tables without which it is not worth rewriting
    version: int
    remedy: str
    # Each of these shows what the others have lost, so one of them must be whole.
    overlapping: Sequence[str] = ()

    def meant(self, name: bytes) -> bytes | None:
        """The table that has this name, but perhaps for one bit."""
        known = {b"meta", *map(str.encode, self.tables)}
        return name if name in known else next(filter(known.__contains__, flips(name)), None)

    def lots(self, pages: Pages, table: str) -> Iterator[list[tuple[bytes, bytes]]]:
        """A table's rows, some at a time."""
        for name, record in pages.tables.items():
            rows = pages.rows(record) if self.meant(name) == table.encode() else iter(())
            while some := list(islice(rows, _ROWS)):
                yield some


def kept_copy(path: Path) -> Path:
    """Where a file stays if rows of it could not be read."""
    return Path(f"{path}.damaged")


def mend_pages(path: Path, layout: Layout) -> bool:
    """Returns whether the file was written anew, and so may have lost rows."""
    with reporting(path), closing(Pages(path)) as pages:
        is_misnamed = any(layout.meant(name) not in (None, name) for name in pages.tables)
        if not is_misnamed and is_well_formed(path):
            return False
        tables, essential, version, remedy, overlapping = layout
        meta = [row for some in layout.lots(pages, META) for row in some]
        is_ours = any((b"version", u64(each)) in meta for each in range(1, version + 1))
        if not is_ours or set(map(str.encode, essential)) - set(map(layout.meant, pages.tables)):
            raise StoreFailed(f"{path} is damaged: {remedy}")
        logger.warning("pages of %s are damaged, so it is written anew", path)
        remove_database(new := Path(f"{path}{NEW}"))
        try:
            with closing(Database(new, tables, version, remedy, durable=False)) as fresh:
                for name in tables:
                    for some in layout.lots(pages, name):
                        with fresh.write() as txn:
                            txn[name].put_many(some)
                fresh.keep_base(meta)
                fresh.sync()
            short = {
                layout.meant(name) for name, each in pages.tables.items() if each in pages.short
            }
            if overlapping and short.issuperset(map(str.encode, overlapping)):
                raise StoreFailed(f"{path} is damaged: {remedy}")
            keep_if_incomplete(pages, path)
            pages.close()
            new.replace(path)
            sync_directory(path.parent)
        finally:
            remove_database(new)
    return True


def keep_if_incomplete(pages: Pages, path: Path) -> None:
    """What could not be read may be the only copy, which an expert could still get at."""
    if pages.short:
        with suppress(OSError):
            os.link(path, kept_copy(path))
            logger.warning("rows of %s cannot be read: it is kept as %s", path, kept_copy(path))

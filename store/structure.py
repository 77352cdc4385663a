"""Checking the pages of an LMDB file without LMDB, which bad ones can crash."""

import re
from pathlib import Path

from lmdb.verify import VerifyError, _Verifier  # pyright: ignore[reportPrivateUsage]

_ROOMY = re.compile(r".* overflow page (\d+) header mp_pages (\d+) != OVPAGES\(\d+\)=(\d+)")
_MISCOUNTED = re.compile(r".* walked \d+ overflow pages, .*")


class _PageCheck(_Verifier):
    """The library's check, but for one false alarm.

    A large value that shrinks within a transaction keeps the pages that it no longer needs.
    """

    def err(self, msg: str) -> None:
        first, held, needed = map(int, m.groups()) if (m := _ROOMY.fullmatch(msg)) else (0, 0, 0)
        if needed < held <= self.next_pgno:
            for page in range(first + needed, first + held):
                self._mark_live(page, "a large value")  # pyright: ignore[reportUnknownMemberType]
        elif not _MISCOUNTED.fullmatch(msg):
            super().err(msg)  # pyright: ignore[reportUnknownMemberType]


def is_well_formed(path: Path) -> bool:
    """No writer may run meanwhile."""
    with path.open("rb") as file:
        try:
            return not _PageCheck(file, path.stat().st_size).verify()  # pyright: ignore[reportUnknownMemberType]
        except VerifyError:
            return False

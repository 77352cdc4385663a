"""Checking the pages of an LMDB file without LMDB, which bad ones can crash."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from lmdb.verify import VerifyError, _Verifier  # pyright: ignore[reportPrivateUsage]

from .pages import MAX_KEY, separators_in

# Checking the pages of this much is quick enough for any start.
_SMALL_BYTES = 64 << 20
_ROOMY = re.compile(r".* overflow page (\d+) header mp_pages (\d+) != OVPAGES\(\d+\)=(\d+)")
_MISCOUNTED = re.compile(r".* walked \d+ overflow pages, .*")


class _PageCheck(_Verifier):
    """The library's check, but for one false alarm and two oversights."""

    def _walk_branch(self, ctx: dict[str, Any], pgno: int, buf: bytes, depth: int) -> None:
        # The library does not compare a branch's keys with its leaves'. A wrong one hides rows.
        if not ctx["is_free"]:
            ctx.setdefault("separators", {}).update(separators_in(buf))
        super()._walk_branch(ctx, pgno, buf, depth)  # pyright: ignore[reportUnknownMemberType]

    def _walk_page(self, ctx: dict[str, Any], pgno: int, depth: int) -> None:
        if separator := ctx.get("separators", {}).pop(pgno, None):
            if separator <= (ctx["last_key"] or b""):
                self.err(f"the key of page {pgno} is not past the rows before it")
            ctx["last_key"] = _just_before(separator)  # which the next leaf's keys must be past
        super()._walk_page(ctx, pgno, depth)  # pyright: ignore[reportUnknownMemberType]

    def _mark_live(self, pgno: int, what: str) -> bool:
        # The library reads only the first page of a large value, and the rest may be cut off.
        if (pgno + 1) * self.psize > self.filesize:
            self.err(f"{what} lies past the end of the file")
        return super()._mark_live(pgno, what)  # pyright: ignore[reportUnknownMemberType]

    def err(self, msg: str) -> None:
        # A large value that shrinks within a transaction keeps the pages that it no longer needs.
        first, held, needed = map(int, m.groups()) if (m := _ROOMY.fullmatch(msg)) else (0, 0, 0)
        if needed < held <= self.next_pgno:
            for page in range(first + needed, first + held):
                super()._mark_live(page, "a large value")  # pyright: ignore[reportUnknownMemberType]
        elif not _MISCOUNTED.fullmatch(msg):
            super().err(msg)  # pyright: ignore[reportUnknownMemberType]


def _just_before(key: bytes) -> bytes:
    return key[:-1] + bytes([key[-1] - 1]) + b"\xff" * MAX_KEY if key[-1] else key[:-1]


def is_well_formed(path: Path) -> bool:
    """No writer may run meanwhile."""
    with path.open("rb") as file:
        try:
            return not _PageCheck(file, path.stat().st_size).verify()  # pyright: ignore[reportUnknownMemberType]
        except VerifyError:
            return False


class UseMark:
    """A file beside a database for as long as that is open, by which a crash shows afterwards.

    A bad page crashes LMDB again at the next start, and a power cut or a kill does not. So a large
    file, whose check takes seconds, is spared it after one crash, though not after two in a row.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._mark = path, Path(f"{path}-in-use")
        self.is_large = path.exists() and path.stat().st_size > _SMALL_BYTES
        self.has_crashed = self._mark.exists()
        # A copy of a running home has the mark too, and its file may be torn.
        self.is_spared = self.is_large and self.has_crashed and self._mark.read_bytes() == self._id

    @property
    def _id(self) -> bytes:
        return str(self._path.stat().st_ino).encode()

    def set(self) -> None:
        with suppress(OSError):  # a home on a full disk can still be read
            self._mark.touch(0o600)
            self._mark.write_bytes(b"" if self.is_spared else self._id)

    def clear(self) -> None:
        self._mark.unlink(missing_ok=True)

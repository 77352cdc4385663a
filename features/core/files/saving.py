"""Writing a received file where its user said, whatever its sender called it."""

import itertools
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pathvalidate import sanitize_filename

from ....base.errors import Conflict, Invalid
from ....base.files import replacing

_MAX_STEM_BYTES, _MAX_SUFFIX = 150, 16


@dataclass
class Saving:
    """A file that is being written."""

    file: IO[bytes]
    path: Path  # known once the block has ended


def safe_name(name: str) -> str:
    """One part of a path on any system, and not a hidden file or an option."""
    last = name.replace("\\", "/").rpartition("/")[2]
    path = Path("".join(filter(str.isprintable, last)).lstrip(".-~ ") or "file")
    stem = path.stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    return sanitize_filename(stem + path.suffix[:_MAX_SUFFIX], "_", platform="universal") or "file"


def _names(where: Path, name: str) -> Iterator[Path]:
    if where.is_dir():
        yield (first := where / safe_name(name))
        yield from (first.with_stem(f"{first.stem} ({number})") for number in itertools.count(2))
    else:
        yield where


def _taken(where: Path) -> Conflict:
    return Conflict(f"{where} exists, and is never overwritten: choose another name")


def check_free(given: str | os.PathLike[str]) -> Path:
    """Returns the folder that the file would go in."""
    where, names_a_folder = Path(given), os.fspath(given).endswith(("/", os.sep))
    if not where.is_dir() and (where.exists() or where.is_symlink()):
        raise _taken(where)
    if not (folder := where if where.is_dir() or names_a_folder else where.parent).is_dir():
        raise Invalid(f"there is no folder {folder}: make it, or choose another path")
    return folder


@contextmanager
def new_file(given: str | os.PathLike[str], name: str) -> Generator[Saving]:
    """At a path that is free, or in a folder. It appears only if the block succeeds."""
    where, folder = Path(given), check_free(given)

    def reserve() -> Path:
        for saving.path in _names(where, name):
            with suppress(FileExistsError):
                saving.path.touch(exist_ok=False)
                return saving.path
        raise _taken(where)

    with replacing(reserve, folder) as file:
        yield (saving := Saving(file, where))

"""Writing a file that the node streams, in the place of an older one of its kind."""

from collections.abc import Callable, Iterable
from itertools import chain, count
from pathlib import Path
from typing import IO, Annotated

import typer

from ...base.errors import Conflict, Invalid
from ...base.files import replacing
from ..client import Client
from .waiting import with_progress

Force = Annotated[bool, typer.Option("--force", help="Replace the file even if it holds more.")]
# Given the new file and the old one, names something that only the old one holds.
Lacks = Callable[[IO[bytes], IO[bytes]], str | None]


def check_folder(file: Path) -> None:
    if not file.parent.is_dir():
        raise Invalid(f"there is no folder {file.parent}: make it, or choose another path")


def start_of(file: Path, length: int) -> bytes:
    with file.open("rb") as opened:
        return opened.read(length)


def free_name_for_old(file: Path) -> Path:
    suffixes = chain([".old"], (f".old{number}" for number in count(2)))
    return next(path for suffix in suffixes if not (path := Path(f"{file}{suffix}")).exists())


def write_out(
    client: Client,
    file: Path,
    pieces: Iterable[bytes],
    lacks: Lacks | None,
    old_to: Callable[[], Path | None] = lambda: None,
) -> int:
    """Returns its size. The old file stays unless the new one is whole, and `lacks` nothing.

    It is then deleted, or moved to where `old_to` says, which unlike a copy takes no room.
    """

    def cleared() -> Path:
        if path := old_to():
            file.rename(path)
        return file

    with replacing(cleared, file.parent) as out:
        with_progress(client, out.writelines, pieces)
        size = out.tell()
        if lacks and file.exists() and file.stat().st_size:
            out.flush()
            with open(out.fileno(), "rb", closefd=False) as new, file.open("rb") as old:
                if lacked := lacks(new, old):
                    raise Conflict(
                        f"{file} holds {lacked}, which this home lacks, so it is kept: "
                        "sync first, choose another name, or give --force"
                    )
        return size

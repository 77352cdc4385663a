"""Writing a file that the node streams, in the place of an older one of its kind."""

from collections.abc import Iterable
from pathlib import Path

from ...base.errors import Invalid
from ...base.files import replacing
from ..client import Client
from .waiting import with_progress


def check_folder(file: Path) -> None:
    if not file.parent.is_dir():
        raise Invalid(f"there is no folder {file.parent}: make it, or choose another path")


def start_of(file: Path, length: int) -> bytes:
    with file.open("rb") as opened:
        return opened.read(length)


def write_out(client: Client, file: Path, pieces: Iterable[bytes]) -> int:
    """Returns its size."""
    with replacing(file) as out:
        with_progress(client, lambda: out.writelines(pieces))
        return out.tell()

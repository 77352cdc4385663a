"""A mirror's folder. A file there is ours only while it holds bytes that we wrote. Blocking."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pathvalidate import is_valid_filename

from ....base.errors import Conflict
from .. import disk

STAGED = ".kith-mirror-"
# The digest of the empty file that holds a new one's place.
RESERVED = hashlib.sha256().hexdigest()


def located(root: Path, path: str) -> Path:
    """A file's place on the disk: never through a link, nor by a name such as `C:` or `NUL`."""
    here = root
    for part in path.split("/"):
        if here != root and here.is_symlink():
            raise Conflict("a symbolic link is in its way")
        if os.name == "nt" and not is_valid_filename(part, platform="windows"):
            raise Conflict("its name cannot be used here")
        here /= part
    return here


def is_ours(file: Path, digests: Collection[str]) -> bool:
    if not digests or file.is_symlink() or not file.is_file():
        return False
    with disk.opened(str(file)) as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest() in digests  # pyright: ignore[reportArgumentType]


def check_free(file: Path, digests: Collection[str]) -> None:
    if os.path.lexists(file) and not is_ours(file, digests):
        raise Conflict("a file of yours is in its place, or you changed it: move that away")


def place(staged: Path, file: Path, digests: Collection[str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        check_free(file, digests)
        file.chmod(0o600)  # or Windows would refuse
    staged.replace(file)
    file.chmod(0o400)


def remove(root: Path, path: str, digests: Collection[str]) -> None:
    """Deletes a file that the mirror wrote, with the folders that this leaves empty."""
    check_free(file := located(root, path), digests)
    if os.path.lexists(file):
        file.chmod(0o600)
        file.unlink()
        with suppress(OSError):
            for folder in file.parents[: path.count("/")]:
                folder.rmdir()

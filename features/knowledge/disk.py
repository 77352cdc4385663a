"""A vault's or a mirror's folder: finding and opening its files, following no symbolic link."""

import hashlib
import json
import os
import stat
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from ...base.errors import Invalid
from .paths import MAX_PATH, checked

# Without the second, opening a pipe that has taken a file's place would never return.
_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class DiskFile(NamedTuple):
    """A file as a walk found it."""

    disk: str  # its whole path, as the disk spells it
    stamp: str  # changes whenever the file may have
    problem: str | None = None

    @property
    def size(self) -> int:
        return int(self.stamp.partition(" ")[0])


class Walk(NamedTuple):
    """All that one walk found under a folder, by its path in the vault."""

    files: dict[str, DiskFile]
    folders: dict[str, str]  # each one's path on the disk
    closed: dict[str, str]  # folders that could not be listed, and why
    # What tells each folder from another at its path, such as the mount point beneath a disk.
    identities: dict[str, str]


def _identity(status: os.stat_result) -> str:
    return f"{status.st_dev} {status.st_ino}"


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamp_of(disk: str) -> str | None:
    try:
        return _stamp(os.lstat(disk))
    except OSError:
        return None


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def opened(disk: str) -> IO[bytes]:
    return open(disk, "rb", opener=lambda path, flags: os.open(path, flags | _FLAGS))


def read(disk: str, most: int) -> bytes:
    with opened(disk) as file:
        if (size := os.fstat(file.fileno()).st_size) > most:
            raise Invalid(f"it is past the limit of {most:,} bytes: split it")
        return file.read(size)


def walk(root: Path, home: Path) -> Walk:
    """Raises OSError if the root cannot be listed. The home is passed over, for it holds keys."""
    found, waiting = Walk({}, {"": str(root)}, {}, {"": _identity(root.stat())}), [""]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(found.folders[folder]) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if not folder:
                raise
            found.closed[folder] = f"it cannot be listed: {error.strerror}"
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.path == str(home):
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            except OSError as error:
                found.closed[folder] = f"it cannot be read: {error.strerror}"
                continue
            path, problem = _judged(folder, entry.name, status.st_mode)
            if path in found.files or path in found.folders:
                path = f"{path} (2)"
                problem = "another name here differs only in how it spells accents: rename one"
            if stat.S_ISDIR(status.st_mode) and not problem:
                found.folders[path], found.identities[path] = entry.path, _identity(status)
                waiting.append(path)
            else:
                found.files[path] = DiskFile(entry.path, _stamp(status), problem)
    return found


def _judged(folder: str, name: str, mode: int) -> tuple[str, str | None]:
    text = name.encode(errors="replace").decode()
    path = f"{folder}/{unicodedata.normalize('NFC', text)}".removeprefix("/")
    if stat.S_ISLNK(mode):
        return path, "it is a symbolic link, and none is followed"
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        return path, "it is not a regular file"
    if text != name:
        return path, "its name is not UTF-8: rename it"
    return path, f"its path is past {MAX_PATH:,} characters" if len(path) > MAX_PATH else None


def folder_at(path: str | os.PathLike[str]) -> Path:
    """The absolute path of a folder that the owner named, which need not exist yet."""
    try:
        os.fspath(path).encode()
        found = Path(path).expanduser().resolve()
        if not os.fspath(path).strip() or (found.exists() and not found.is_dir()):
            raise Invalid(f"{os.fspath(path)[:200]!r} is not a folder: give one")
    except (OSError, ValueError, RuntimeError):
        raise Invalid(f"{os.fspath(path)[:200]!r} cannot be a folder's path: check it") from None
    return found


def make_folder(root: Path, *within: str) -> None:
    """If it is new or empty, it is given the folders named in `within`."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        for name in within if within and not any(root.iterdir()) else ():
            (root / name).mkdir()
    except OSError as error:
        raise Invalid(f"{root}: {error.strerror}: choose another folder") from None


def attachment_folder(root: Path) -> str:
    """Where Obsidian puts attachments. Empty for the root, and for beside each note."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, Invalid):
        said = json.loads(read(str(root / ".obsidian/app.json"), 1 << 20))["attachmentFolderPath"]
        return "" if said.startswith(".") else checked(said)
    return ""

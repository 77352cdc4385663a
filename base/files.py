"""Files that only their user can read, and that a power cut leaves either old or new."""

import os
import tempfile
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeVar

import filelock

from .errors import StoreFailed, Unavailable

if TYPE_CHECKING:
    from pydantic import BaseModel

M = TypeVar("M", bound="BaseModel")


class Busy(Unavailable):
    """Another process holds the lock."""


@contextmanager
def reporting(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise StoreFailed(f"{path}: {error.strerror}: check the disk and its space") from error


@contextmanager
def locked(path: Path) -> Generator[None]:
    """Hold a lock that ends with the block or with the process, however that ends."""
    lock = filelock.FileLock(path, mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise Busy(f"{path} is already in use: close the program that holds it") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(path: Path | Callable[[], Path], folder: Path | None = None) -> Generator[IO[bytes]]:
    """A new file of mode 0600 that takes the place of `path` if the block succeeds.

    A path that is known only at the end is given as a function, with its folder.
    """
    folder = path.parent if isinstance(path, Path) else folder or Path()
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".kith-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(name).replace(path if isinstance(path, Path) else path())
    finally:
        Path(name).unlink(missing_ok=True)
    sync_directory(folder)


def write_private(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def read_json(path: Path, kind: type[M], advice: str) -> M:
    """Read a file that people may edit. If it is damaged, `advice` tells them what to do."""
    try:
        return kind.model_validate_json(path.read_text("utf-8-sig"))
    except ValueError:  # it is not UTF-8, or does not fit the model
        raise StoreFailed(f"{path} is damaged: {advice}") from None


def read_json_if_present(path: Path, kind: type[M], advice: str) -> M | None:
    try:
        return read_json(path, kind, advice)
    except FileNotFoundError:
        return None


def write_json(path: Path, value: "BaseModel") -> None:
    with reporting(path):
        write_private(path, value.model_dump_json(indent=1))


def sync_directory(path: Path) -> None:
    """Make the names in a directory durable. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

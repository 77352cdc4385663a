"""One pass over a mirror. Each write is recorded first, so a crash leaves no file unowned.

A file there is ours only while it holds bytes that we wrote. The functions at the end block.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import trio
from pathvalidate import is_valid_filename

from ....base.errors import Conflict, KithError, TooLarge
from ....store import Snapshot, Store
from ...core.files import Files
from .. import disk
from .copies import FOLDERS, Copy

MAX_FILES = 100_000
_AT_ONCE = 200
_STAGED = ".kith-mirror-"
# The digest of the empty file that holds a new one's place.
_RESERVED = hashlib.sha256().hexdigest()


class Written(NamedTuple):
    """What a mirror has recorded of a file that it wrote. It is stored as a JSON list."""

    event: str | None = None  # None while it is being written
    digests: Sequence[str] = ()
    stamp: str | None = None


class Staged(NamedTuple):
    """A file that is written under a temporary name, and is yet to be put in place."""

    path: str
    event: str
    file: Path
    digest: str


class MirrorUpdate:
    """Makes one mirror's folder hold the wanted files, and counts how far it got."""

    def __init__(self, store: Store, files: Files, name: str, root: Path) -> None:
        self._store, self._files, self._name, self._root = store, files, name, root
        self.up_to_date = self.waiting = 0
        self.problems: list[str] = []
        with store.read() as snapshot:
            rows = [json.loads(row) for _, row in snapshot.records(name).scan()]
        self._written = {path: Written(*rest) for path, *rest in rows}

    @contextmanager
    def _noting(self, path: str) -> Generator[None]:
        try:
            yield
        except (KithError, OSError) as error:
            self.problems.append(f"{path}: {getattr(error, 'strerror', error)}")

    async def _record(self, changes: Mapping[str, Written | None]) -> None:
        def change(snapshot: Snapshot) -> None:
            for path, written in changes.items():
                key, rows = hashlib.sha256(path.encode()).digest(), snapshot.records(self._name)
                if written:
                    rows.put(key, json.dumps([path, *written]).encode())
                else:
                    rows.delete(key)

        if changes:
            await self._store.engine.edit(change)

    async def run(self, wanted: Mapping[str, Copy]) -> None:
        if not self._root.is_dir():
            self.problems.append(f"{self._root} is missing, so the mirror is paused")
            return
        await self._record(await trio.to_thread.run_sync(self._remove, self._taken_back(wanted)))
        due = await trio.to_thread.run_sync(self._due, wanted, self._files.space().quota)
        for start in range(0, len(due), _AT_ONCE):
            staged: list[Staged] = []
            for path in due[start : start + _AT_ONCE]:
                with self._noting(path):
                    staged += await self._stage(path, wanted[path])
            with trio.CancelScope(shield=True):
                await self._record({each.path: self._intent(each) for each in staged})
                await self._record(await trio.to_thread.run_sync(self._place, staged))

    def _old(self, path: str) -> Written:
        return self._written.get(path, Written())

    def _intent(self, staged: Staged) -> Written:
        return Written(None, [*self._old(staged.path).digests, staged.digest, _RESERVED])

    def _taken_back(self, wanted: Mapping[str, Copy]) -> list[str]:
        """Files that their sharer erased, or that now belong at another path.

        The rest stay, as after a room is left or a lost device is revoked: there may be no other.
        """
        moved, found = {copy.id for copy in wanted.values()}, list[str]()
        with self._store.read() as snapshot:
            for path in sorted(self._written.keys() - wanted.keys()):
                id = self._old(path).event
                event = snapshot.timeline.get(bytes.fromhex(id)) if id else None
                if not id or id in moved or (event and event.erased):
                    found.append(path)
        return found

    def _remove(self, taken_back: Sequence[str]) -> dict[str, None]:
        removed: dict[str, None] = {}
        for left in self._root.glob(f"{_STAGED}*"):
            with self._noting(left.name):
                left.unlink()
        for path in taken_back:
            with self._noting(path):
                _remove_file(self._root, path, self._old(path).digests)
                removed[path] = None
        return removed

    def _due(self, wanted: Mapping[str, Copy], room: int) -> list[str]:
        due: list[str] = []
        for count, (path, copy) in enumerate(wanted.items()):
            with self._noting(path):
                if count >= MAX_FILES or copy.size > room:
                    raise TooLarge(f"a mirror holds {MAX_FILES:,} files, within `kith file quota`")
                room -= copy.size
                old, stamp = self._old(path), disk.stamp_of(str(self._root / path))
                if old.event != copy.id or stamp != old.stamp:
                    _check_free(_located(self._root, path), old.digests)
                if old.event == copy.id and stamp:
                    self.up_to_date += 1
                else:
                    due.append(path)
        return due

    async def _stage(self, path: str, copy: Copy) -> list[Staged]:
        """Writes a file under a temporary name, or nothing while its bytes have yet to come."""
        if copy.file and self._files.get(copy.file).state != "held":
            if self._files.get(copy.file).state == "absent":
                await self._files.fetch(copy.file)
            self.waiting += 1
            return []
        with self._store.read() as snapshot:
            event = snapshot.timeline.get(bytes.fromhex(copy.id))
        if not event or event.erased:
            return []
        descriptor, name = tempfile.mkstemp(dir=self._root, prefix=_STAGED)
        data = b"" if copy.file else (FOLDERS.decode(event).text or "").encode()
        with os.fdopen(descriptor, "wb") as file:
            digest = hashlib.sha256(data)
            file.write(data)
            if copy.file:
                async for piece in self._files.read(copy.file):
                    digest.update(piece)
                    await trio.to_thread.run_sync(file.write, piece)
            file.flush()
            await trio.to_thread.run_sync(os.fsync, descriptor)
        return [Staged(path, copy.id, Path(name), digest.hexdigest())]

    def _place(self, staged: Sequence[Staged]) -> dict[str, Written | None]:
        placed = {each.path: self._written.get(each.path) for each in staged}
        for path, event, file, digest in staged:
            with self._noting(path):
                try:
                    _place_file(file, _located(self._root, path), self._old(path).digests)
                finally:
                    file.unlink(missing_ok=True)
                placed[path] = Written(event, [digest], disk.stamp_of(str(self._root / path)))
                self.up_to_date += 1
        return placed


def _located(root: Path, path: str) -> Path:
    """A file's place on the disk: never through a link, nor by a name such as `C:` or `NUL`."""
    here = root
    for part in path.split("/"):
        if here != root and here.is_symlink():
            raise Conflict("a symbolic link is in its way")
        if os.name == "nt" and not is_valid_filename(part, platform="windows"):
            raise Conflict("its name cannot be used here")
        here /= part
    return here


def _is_ours(file: Path, digests: Collection[str]) -> bool:
    if not digests or file.is_symlink() or not file.is_file():
        return False
    with disk.opened(str(file)) as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest() in digests  # pyright: ignore[reportArgumentType]


def _check_free(file: Path, digests: Collection[str]) -> None:
    if os.path.lexists(file) and not _is_ours(file, digests):
        raise Conflict("a file of yours is in its place, or you changed it: move that away")


def _place_file(staged: Path, file: Path, digests: Collection[str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        _check_free(file, digests)
        file.chmod(0o600)  # or Windows would refuse
    staged.replace(file)
    file.chmod(0o400)


def _remove_file(root: Path, path: str, digests: Collection[str]) -> None:
    """Deletes a file that the mirror wrote, with the folders that this leaves empty."""
    _check_free(file := _located(root, path), digests)
    if os.path.lexists(file):
        file.chmod(0o600)
        file.unlink()
        with suppress(OSError):
            for folder in file.parents[: path.count("/")]:
                folder.rmdir()

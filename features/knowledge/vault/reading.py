"""Reading the files that have changed, on a thread that is left behind if one never ends."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import trio

from ....base.errors import KithError
from .. import disk, paths
from ..disk import DiskFile
from ..notes import MAX_DOCUMENT, PAGE_SUFFIXES, VERSION, Content, ContentReader, has_frontmatter
from .index import UNAVAILABLE, IndexEntry
from .loading import LoadedPlugin
from .settings import name_for

STALL_SECONDS = 120.0
_BATCH_FILES, _BATCH_CHARACTERS = 500, 16 << 20
# A file may change again within one tick of its clock, and keep its stamp. FAT's is two seconds.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
_UNSURE, _MISSING = "?", f"{UNAVAILABLE}it is missing"
# What an editor leaves beside a note holds all that the note hides.
_BACKUP = re.compile(
    r"\.(?:md|markdown)(?:[~#]|\.(?:bak|orig|old|save|tmp|swp|~)|$)", re.IGNORECASE
)


class FileReading(NamedTuple):
    """A file's new entry in the index, and what was read out of it."""

    entry: IndexEntry
    content: Content | None  # unless it is stored already


def _hides_something(path: str, found: DiskFile) -> bool:
    """Whether an attachment, which can only be sent whole, may hold a note's hidden parts."""
    if paths.suffix(path) in PAGE_SUFFIXES:
        return has_frontmatter(disk.read(found.disk, MAX_DOCUMENT))
    return bool(_BACKUP.search(paths.name(path)))


class BatchReader:
    """Finds the files that the index has out of date, and reads them in batches."""

    def __init__(self, loaded: Mapping[str, LoadedPlugin], old: Mapping[str, IndexEntry]) -> None:
        self._reader = ContentReader(
            {name: each.plugin for name, each in loaded.items() if each.plugin}
        )
        fingerprints = [loaded[name].fingerprint for name in sorted(self._reader.plugins)]
        self._fingerprint, self._old = name_for(str(VERSION), *fingerprints)[:8], old

    def unseen(self, digests: Mapping[str, str]) -> dict[str, IndexEntry]:
        """Entries for the files that the log knows and the index does not."""
        kind = self._reader.kind
        return {
            path: IndexEntry(_UNSURE, digest, None, kind(paths.suffix(path)), "refused", _MISSING)
            for path, digest in digests.items()
        }

    def stale(self, files: Mapping[str, DiskFile]) -> list[tuple[str, DiskFile]]:
        old, fingerprint = self._old, self._fingerprint
        return [
            (path, found)
            for path, found in files.items()
            if path not in old
            or old[path].stamp.partition("@")[0] != f"{found.stamp}/{fingerprint}"
            or old[path].is_expired
        ]

    def unverified(self) -> dict[str, IndexEntry]:
        """While the disk is away, closed entries for the files that have to be read again."""
        return {
            path: entry._replace(stamp=_UNSURE, key=None, consent="refused", problem=_MISSING)
            for path, entry in self._old.items()
            if entry.key and (entry.is_expired or not entry.key.endswith(self._fingerprint))
        }

    async def some(self, files: Sequence[tuple[str, DiskFile]], start: int) -> list[FileReading]:
        """Reads the files from `start` on, as far as one batch goes."""
        done, batch = list[FileReading](), files[start : start + _BATCH_FILES]

        def work() -> None:
            size = 0
            for path, found in batch:
                trio.from_thread.check_cancelled()
                done.append(read := self._read(path, found))
                size += len(read.content.body if read.content else "")
                if size > _BATCH_CHARACTERS:
                    return

        with trio.move_on_after(STALL_SECONDS):
            await trio.to_thread.run_sync(work, abandon_on_cancel=True)
        # One that was only slow to get its turn has all the time again, in the next batch.
        return done[:] or [self._unread(*batch[0], "reading it took too long", self._fingerprint)]

    def _unread(self, path: str, found: DiskFile, problem: str, fingerprint: str) -> FileReading:
        kind, digest = self._reader.kind(paths.suffix(path)), name_for(path, found.stamp)
        return FileReading(
            IndexEntry(f"{found.stamp}/{fingerprint}", digest, None, kind, "refused", problem), None
        )

    def _read(self, path: str, found: DiskFile) -> FileReading:
        if found.problem:
            return self._unread(path, found, found.problem, self._fingerprint)
        size, modified, changed = map(int, found.stamp.split())
        tick = _TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS
        is_sure = not 0 <= time.time_ns() - changed < tick
        stamp = f"{found.stamp}/{self._fingerprint if is_sure else _UNSURE}"
        try:
            if (kind := self._reader.kind(suffix := paths.suffix(path))) == "attachment":
                consent = "refused" if _hides_something(path, found) else None
                # It may be a film, and is read only to be shared. A move keeps both of these.
                digest = name_for(str(size), str(modified))
                return FileReading(IndexEntry(stamp, digest, None, kind, consent, None), None)
            data = disk.read(found.disk, self._reader.limit(suffix))
        except KithError as error:
            return self._unread(path, found, str(error), self._fingerprint)
        except OSError as error:
            return self._unread(path, found, f"{UNAVAILABLE}{error.strerror}", _UNSURE)
        digest = disk.digest_of(data)
        key, old = f"{digest}{suffix}/{self._fingerprint}", self._old.get(path)
        if old and old.key == key and "@" not in old.stamp:
            return FileReading(old._replace(stamp=stamp), None)
        content, consent, problem = self._reader.read(suffix, data)
        stamp += f"@{content.until}" if content.until else ""
        return FileReading(IndexEntry(stamp, digest, key, kind, consent, problem), content)

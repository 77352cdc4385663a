"""Keeping the index level with the folder."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import trio

from ...store import Store
from . import missing, paths
from .index import Entry, Index
from .plugins import Plugins
from .renames import Renames, following
from .settings import Located, Settings
from .shelves import Shelves
from .sight import OWNER, Marks, Sight, Viewers
from .walk import Walk, attachment_folder, stamp_of, walk

T = TypeVar("T")

_MOST_SIGHTS = 32


class Scanner:
    def __init__(self, store: Store, settings: Settings, plugins: Plugins, vault: Located) -> None:
        """Blocking."""
        self._store, self._settings, self._plugins, self.vault = store, settings, plugins, vault
        self.home = store.directory.resolve()
        self.index = Index(store.directory / "vault.db")
        if self.index.fact("vault") != vault.id:
            self.index.clear()
            self.index.set_fact("vault", vault.id)
        self.shelves, self.entries = Shelves(self.index), self.index.entries()
        self._identity = self.index.fact("identity")
        self.attachments = self.index.fact("attachments") or ""
        self.walk = Walk({}, {}, {})
        self.has_scanned = self.is_paused = False
        self.changed = 0
        self.missing = missing.among(self.entries)
        self._sights: tuple[object, Marks | None, dict[Viewers, Sight]] = None, None, {}
        # Whoever holds this sees entries and index that agree.
        self.lock = trio.Lock()

    async def blocking(self, work: Callable[[], T]) -> T:
        """The caller holds the lock."""

        def guarded() -> T:
            with self.index.using():
                return work()

        return await trio.to_thread.run_sync(guarded)

    def sight(self, viewers: Viewers) -> Sight:
        """The same object until files or marks change."""
        (entries, marks, sights), now = self._sights, self._settings.marks
        if entries is not self.entries or marks is not now or len(sights) > _MOST_SIGHTS:
            self._sights = self.entries, now, (sights := {})
        if viewers not in sights:
            sights[viewers] = Sight(viewers, self.entries, now)
        return sights[viewers]

    def is_stale(self, path: str) -> bool:
        """Whether the file has changed since it was read. It takes no scan to tell."""
        found = self.walk.files.get(path)
        return bool(found and not self.is_paused and stamp_of(found.disk) != found.stamp)

    def _walk(self, is_emptied: bool) -> tuple[Walk, str, str] | None:
        """With what tells the folder from another at its path, and where attachments are kept."""
        root = Path(self.vault.path)
        try:
            found, status = walk(root, self.home), root.stat()
        except OSError:
            return None
        # A disk that is not mounted leaves an empty folder in its place.
        identity = f"{status.st_dev} {status.st_ino}"
        if self.entries and not found.files and identity != self._identity and not is_emptied:
            return None
        return found, identity, attachment_folder(root)

    def _remember(self, identity: str, attachments: str) -> None:
        self.index.set_fact("identity", identity)
        self.index.set_fact("attachments", attachments)
        self._identity, self.attachments = identity, attachments

    async def scan(self, deleted: str | None = None) -> None:
        """One at a time. What is `deleted` went by the owner's word."""
        from .reading import Reads

        loaded = await self._plugins.load()
        if not self.entries and not self.has_scanned:
            self.entries = Reads(loaded, {}).unseen(self._settings.manifest())
        reads = Reads(loaded, old := self.entries)
        if not (walked := await trio.to_thread.run_sync(self._walk, deleted == "")):
            self.is_paused, self.has_scanned, self.changed = True, True, 0
            return
        found, changed = walked[0], dict[str, Entry]()
        stale = reads.stale(found.files)
        with self._store.jobs.track("index", len(stale)) as job:
            while job.done < len(stale):
                some = await reads.some(stale, job.done)
                contents = {r.entry.key: r.content for r in some if r.content and r.entry.key}
                async with self.lock:
                    await self.blocking(partial(self.index.keep, contents))
                changed |= {stale[job.done + n][0]: each.entry for n, each in enumerate(some)}
                job.done += len(some)
            gone = {
                path
                for path in old.keys() - found.files.keys()
                if found.closed.keys().isdisjoint(paths.upwards(path))
            }
            shared = [each.folder for each in self._settings.shares]
            held = missing.held(old, changed, gone, found, shared, walked[2], deleted)
            changed |= {path: missing.entry(old[path]) for path in held - self.missing}
            gone -= held
            self.changed = 0
            with trio.CancelScope(shield=True):
                async with self.lock:
                    if changed or gone or not self.has_scanned:
                        await self._apply(changed, gone)
                    self.walk, self.is_paused, self.has_scanned = found, False, True
                    if walked[1:] != (self._identity, self.attachments):
                        await self.blocking(partial(self._remember, *walked[1:]))
            async with self.lock:
                await self.blocking(partial(self.shelves.stock, self.sight(OWNER)))

    async def _apply(self, changed: dict[str, Entry], gone: set[str]) -> None:
        """The log first, so that no moved note is ever seen without its mark."""
        old, settings = self.entries, self._settings
        new = {path: entry for path, entry in (old | changed).items() if path not in gone}
        before, after = settings.manifest(), {path: entry.digest for path, entry in new.items()}
        differences = dict.fromkeys(before.keys() - after.keys()) | dict(
            after.items() - before.items()
        )

        @cache
        def words(key: str | None) -> set[str]:
            content = self.index.content(key)
            return set((content.source or content.body).split())

        # What has only now gone missing may also have moved, so marks that close must follow it.
        absent = missing.among(changed)
        renames = Renames(
            before,
            {path: digest for path, digest in after.items() if path not in absent},
            lambda path: words(old[path].key if path in old else None),
            lambda path: words(new[path].key),
        )
        said = settings.marks, settings.lost, settings.shares
        moves = await self.blocking(partial(following, *said, renames, new))
        for path in absent:
            moves.marks.pop(path, None)
        await self._store.write(*settings.moving(moves), *settings.indexing(differences))
        keys = {entry.key for entry in new.values() if entry.key}
        await self.blocking(partial(self.index.update, changed, gone, keys))
        self.entries, self.changed, self.missing = new, len(differences), missing.among(new)

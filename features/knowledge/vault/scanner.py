"""Scanning a vault's folder, and applying what has changed to its index and to the log."""

import json
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import TypeVar, TypeVarTuple

import trio

from ....store import Snapshot, Store
from .. import paths
from ..disk import Walk, attachment_folder, stamp_of, walk
from . import history, missing
from .index import FILE_NAME, Index, IndexEntry
from .loading import PluginLoader
from .renames import Renames, following
from .search import SearchTables
from .settings import Settings, VaultLocation, name_for
from .visibility import OWNER, Marks, Viewers, VisibleFiles

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_MOST_CACHED = 32
# Shared files that go one by one have gone at once, if the pauses between them are shorter.
_CALM_SECONDS, _MOST_WALKS = 0.25, 40


class Scanner:
    """The files of one vault as they were last read, and the index of them."""

    def __init__(
        self, store: Store, settings: Settings, plugins: PluginLoader, vault: VaultLocation
    ) -> None:
        """It blocks, since it opens the index."""
        self._store, self.settings, self._plugins, self.vault = store, settings, plugins, vault
        self.home = store.directory.resolve()
        self.index = Index(store.directory / FILE_NAME)
        if self.index.fact("vault") != vault.id:
            self.index.clear()
            self.index.set_fact("vault", vault.id)
        self.search_tables, self.entries = SearchTables(self.index), self.index.entries()
        self._identities: dict[str, str] = json.loads(self.index.fact("folders") or "{}")
        self.attachments = self.index.fact("attachments") or ""
        self.walk = Walk({}, {}, {}, {})
        self.has_scanned = self.is_paused = False
        self.changed = 0
        self.missing = missing.among(self.entries)
        self._visible: tuple[object, Marks | None, dict[Viewers, VisibleFiles]] = None, None, {}
        # Whoever holds this sees entries and index that agree.
        self.lock = trio.Lock()

    async def blocking(self, work: Callable[[*Ts], T], *args: *Ts) -> T:
        """Runs work on a thread, in one transaction of the index. The caller holds the lock."""

        def guarded() -> T:
            with self.index.using():
                return work(*args)

        return await trio.to_thread.run_sync(guarded)

    async def locked(self, work: Callable[[*Ts], T], *args: *Ts) -> T:
        """As `blocking`, for a caller that does not hold the lock."""
        async with self.lock:
            return await self.blocking(work, *args)

    def visible_to(self, viewers: Viewers) -> VisibleFiles:
        """What these viewers may see. It is the same object until files or marks change."""
        (entries, marks, by_viewers), now = self._visible, self.settings.marks
        if entries is not self.entries or marks is not now or len(by_viewers) > _MOST_CACHED:
            self._visible = self.entries, now, (by_viewers := {})
        if viewers not in by_viewers:
            by_viewers[viewers] = VisibleFiles(viewers, self.entries, now)
        return by_viewers[viewers]

    def is_stale(self, path: str) -> bool:
        """Whether the file has changed since it was read. It takes no scan to tell."""
        if (entry := self.entries.get(path)) and entry.key and entry.is_expired:
            return True
        found = self.walk.files.get(path)
        return bool(found and not self.is_paused and stamp_of(found.disk) != found.stamp)

    def _walk(self, is_emptied: bool) -> tuple[Walk, str] | None:
        """The folder's files, and where attachments are kept. None if the folder is missing."""
        root = Path(self.vault.path)
        try:
            found = walk(root, self.home)
        except OSError:
            return None
        # A disk that is not mounted leaves an empty folder in its place.
        is_same = found.identities[""] == self._identities.get("")
        if self.entries and not found.files and not is_same and not is_emptied:
            return None
        return found, attachment_folder(root)

    def _gone(self, found: Walk) -> set[str]:
        absent = self.entries.keys() - found.files.keys()
        return {path for path in absent if found.closed.keys().isdisjoint(paths.upwards(path))}

    def _gone_unasked(self, found: Walk, attachments: str, deleted: Collection[str]) -> set[str]:
        """The files that mirrors may hold, and that went with no word from the owner."""
        gone = (p for p in self._gone(found) if not any(paths.is_within(p, d) for d in deleted))
        return missing.watched(gone, [each.folder for each in self.settings.shares], attachments)

    async def _walk_when_calm(self, deleted: Collection[str]) -> tuple[Walk, str] | None:
        """Walks until no more shared files go, in case their folder is just being emptied."""
        known, walked = self.missing, None
        for _ in range(_MOST_WALKS):
            walked = await trio.to_thread.run_sync(self._walk, "" in deleted)
            if not walked or (gone := self._gone_unasked(*walked, deleted)) <= known:
                break
            known = known | gone
            await trio.sleep(_CALM_SECONDS)
        return walked

    def _remember(self, identities: dict[str, str], attachments: str) -> None:
        self.index.set_fact("folders", json.dumps(identities))
        self.index.set_fact("attachments", attachments)
        self._identities, self.attachments = identities, attachments

    async def scan(self, deleted: Collection[str] = ()) -> None:
        """One scan runs at a time. The owner has confirmed the `deleted` paths."""
        from .reading import BatchReader

        loaded = await self._plugins.load()
        if not self.entries and not self.has_scanned:
            logged = history.manifest(self._store, self.settings.id)
            unseen = BatchReader(loaded, {}).unseen(logged)
            with self._store.read() as snapshot:
                noted = {row.decode() for _, row in snapshot.records(self._records).scan()}
            self.missing = noted & unseen.keys()
            self.entries = unseen | {path: missing.entry(unseen[path]) for path in self.missing}
        reads = BatchReader(loaded, old := self.entries)
        if not (walked := await self._walk_when_calm(deleted)):
            if unverified := reads.unverified():
                async with self.lock:
                    self.entries = old | unverified
            self.is_paused, self.has_scanned, self.changed = True, True, 0
            return
        (found, attachments), changed = walked, dict[str, IndexEntry]()
        stale = reads.stale(found.files)
        with self._store.jobs.track("index", len(stale)) as job:
            while job.done < len(stale):
                some = await reads.some(stale, job.done)
                contents = {r.entry.key: r.content for r in some if r.content and r.entry.key}
                await self.locked(self.index.keep, contents)
                changed |= {stale[job.done + n][0]: each.entry for n, each in enumerate(some)}
                job.done += len(some)
            unasked = self._gone_unasked(found, attachments, deleted)
            shared = [each.folder for each in self.settings.shares]
            held = missing.held(old, changed, unasked, found, self._identities, shared)
            changed |= {path: missing.entry(old[path]) for path in held - self.missing}
            gone = self._gone(found) - held
            self.changed = 0
            with trio.CancelScope(shield=True):
                async with self.lock:
                    if changed or gone or not self.has_scanned:
                        await self._apply(changed, gone, found)
                    self.walk, self.is_paused, self.has_scanned = found, False, True
                    if (found.identities, attachments) != (self._identities, self.attachments):
                        await self.blocking(self._remember, found.identities, attachments)
            await self.locked(self.search_tables.refresh, self.visible_to(OWNER))

    @property
    def _records(self) -> str:
        return f"missing from {self.vault.id}"

    def _note_missing(self, snapshot: Snapshot) -> None:
        """Stores the missing paths outside the index. A new index would take them for deleted."""
        (records := snapshot.records(self._records)).clear()
        records.put_many((name_for(path).encode(), path.encode()) for path in sorted(self.missing))

    async def _apply(self, changed: dict[str, IndexEntry], gone: set[str], found: Walk) -> None:
        """Writes the log before the index, so that no moved note is seen without its mark."""
        old, settings = self.entries, self.settings
        new = {path: entry for path, entry in (old | changed).items() if path not in gone}
        before = history.manifest(self._store, settings.id)
        after = {path: entry.digest for path, entry in new.items()}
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
        moves = await self.blocking(following, *said, renames, new, found.folders)
        for path in absent:
            moves.marks.pop(path, None)
        indexed = history.posts(self._store, settings.id, differences)
        await self._store.write(*settings.moving(moves), *indexed)
        keys = {entry.key for entry in new.values() if entry.key}
        await self.blocking(self.index.update, changed, gone, keys)
        was_missing = self.missing
        self.entries, self.changed, self.missing = new, len(differences), missing.among(new)
        if self.missing != was_missing:
            await self._store.engine.edit(self._note_missing)

"""Opening the index of the vault that is in use, and scanning whenever its folder may differ."""

import logging
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from ....base.errors import KithError, NotFound
from ....base.signal import Signal
from ....store import Store
from ....store.projections import delete_index
from ...contract import (
    OWNER,
    Activity,
    Service,
    background_task,
    derived_file,
    multiport,
    on_rebuild,
    operation,
    reacts_to,
)
from .. import paths
from . import listing
from .embedder import Embedder
from .index import FILE_NAME
from .loading import PluginLoader
from .relocation import Relocations
from .scanner import Scanner
from .settings import VAULTS, Settings
from .values import VaultStatus
from .watching import watch

logger = logging.getLogger("kithmesh.vault")


class Indexer(Service):
    """Keeps the index equal to the vault's folder."""

    part = "vault"

    def __init__(self, store: Store, settings: Settings, plugins: PluginLoader) -> None:
        self._store, self._settings, self._plugins = store, settings, plugins
        self.relocations = Relocations(store, settings)
        self._open: tuple[Scanner, Embedder] | None = None
        # Held to scan, and to change files or the vault itself.
        self.lock = trio.Lock()
        self._chosen, self._scanned = Signal(), Signal()

    @multiport
    def files_changed(self) -> None:
        """Called when a scan has found a change, and when another vault is chosen."""

    @operation("GET /vault", OWNER, id="get_vault")
    async def status(self) -> VaultStatus:
        """Where the vault is, what it holds, and how much of that others can read."""
        return listing.status(await self.scanner())

    @operation("POST /vault/scan", OWNER)
    async def scan(self) -> VaultStatus:
        """Scan the vault's folder. Returns once all that has changed is indexed."""
        await (await self.opened(afresh=True))[1].catch_up()
        return await self.status()

    @operation("DELETE /vault/missing", OWNER, id="forget_missing")
    async def forget(self, folder: str) -> VaultStatus:
        """Confirm that what is missing from a folder was deleted, so that mirrors delete it too."""
        folder = await self.find(folder)
        async with self.lock:
            await self.scan_locked(folder)
        return await self.status()

    async def scan_locked(self, *deleted: str) -> tuple[Scanner, Embedder]:
        """Scan, for a caller that holds the lock. The owner has confirmed the `deleted` paths."""
        if not (current := self._settings.current):
            elsewhere = self._settings.vaults.all.values()
            if any(each.in_use and self._store.stands_by_for(each.device) for each in elsewhere):
                raise NotFound("the vault is with another machine: see `kith device take-over`")
            raise NotFound("there is no vault here yet: run `kith vault use DIR`")
        if not self._open or self._open[0].vault.id != current.id:
            await self._close()
            parts = self._store, self._settings, self._plugins, current
            scanner = await trio.to_thread.run_sync(Scanner, *parts)
            self._store.resources.callback(scanner.index.close)
            self._open = scanner, Embedder(scanner, self._plugins, self._store.jobs)
        scanner, embedder = self._open
        scanner.vault, before = current, (scanner.entries, scanner.is_paused)
        await scanner.scan([*deleted, *await self.relocations.commit()])
        self.relocations.end()
        await embedder.choose()
        if before[0] is not scanner.entries or before[1] != scanner.is_paused:
            self.announce_change()
        return self._open

    def announce_change(self) -> None:
        self._chosen.fire()
        self._scanned.fire()
        self.files_changed()

    async def opened(self, *, afresh: bool = False) -> tuple[Scanner, Embedder]:
        """Scans first with `afresh`, or if there has been no scan since the node started."""
        if self._open and self.is_open and not afresh:
            return self._open
        async with self.lock:
            is_done = self.is_open and not afresh
            return self._open if self._open and is_done else await self.scan_locked()

    @property
    def is_open(self) -> bool:
        scanner = self._open and self._open[0]
        return bool(scanner and scanner.has_scanned and scanner.vault.id == self._settings.id)

    async def scanner(self, *, afresh: bool = False) -> Scanner:
        return (await self.opened(afresh=afresh))[0]

    async def find(self, typed: str) -> str:
        """The path of a file or a folder. It scans only if that is not spelt exactly."""
        path, scanner = paths.checked(typed), await self.scanner()
        if path in scanner.entries or path in listing.folders_of(scanner):
            return path
        async with self.holding(path) as (_, path):
            return path

    @asynccontextmanager
    async def holding(self, typed: str) -> AsyncGenerator[tuple[Scanner, str]]:
        """Finds a path after a scan. No other command changes the vault until the block ends."""
        path = paths.checked(typed)
        async with self.lock:
            scanner, _ = await self.scan_locked()
            yield scanner, listing.find(scanner, path)

    async def _close(self) -> None:
        if self._open:
            async with self._open[0].lock:
                self._open[0].index.close()
                self._open = None

    async def delete_index(self) -> None:
        await self._close()
        delete_index(self._store.directory / FILE_NAME)

    @on_rebuild()
    async def _rebuild(self) -> None:
        if self._settings.current:
            async with self.lock:
                # First a scan with what is known, by which marks follow files that have moved.
                with suppress(KithError):
                    if (await self.scan_locked())[0].is_paused:
                        return
                await self.delete_index()
            await self.scan()

    async def _is_sound(self) -> bool:
        if not self._settings.current:
            return True
        scanner = await self.scanner()
        async with scanner.lock:
            return await trio.to_thread.run_sync(scanner.index.is_sound)

    @derived_file(FILE_NAME, _is_sound)
    async def _index_again(self) -> None:
        async with self.lock:
            await self.delete_index()
        await self.scan()

    @reacts_to(VAULTS)
    async def _notice_choice(self, _: object) -> None:
        """A vault also comes and goes when one device takes over from another."""
        self._chosen.fire()

    @background_task(Activity.LASTING)
    async def watch(self) -> None:
        """Pick up outside edits as they happen, until cancelled."""
        while True:
            current = self._settings.current
            async with trio.open_nursery() as nursery:
                if current:
                    nursery.start_soon(self._follow, Path(current.path))
                await self._chosen.until(lambda was=current: self._settings.current != was)
                nursery.cancel_scope.cancel()

    async def _follow(self, root: Path) -> None:
        changed, said = trio.Event(), None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch, root, self._store.directory.resolve(), lambda: changed.set())
            nursery.start_soon(self._embed)
            while True:
                try:
                    await self.opened(afresh=True)
                except KithError as error:
                    if str(error) != said and self._settings.current:
                        logger.warning("%s", said := str(error))
                await changed.wait()
                changed = trio.Event()

    async def _embed(self) -> None:
        while True:
            entries = None
            with suppress(KithError):
                scanner, embedder = await self.opened()
                entries = scanner.entries
                await embedder.catch_up()
            if not self._open or entries in (None, self._open[0].entries):
                await self._scanned.wait()

"""This device's vault: choosing it, scanning it, and saying who may see what."""

import logging
import os
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from ....base.errors import Invalid, KithError, NotFound, Unavailable
from ....base.signal import Signal
from ....base.tasks import uninterrupted
from ....crypto import to_did
from ....store import Store
from ...contract import DEFAULT_LIMIT, Activity, Page, Service, background_task, page_of, provides
from ...core.contacts import Contacts, Trust
from ...core.places import Places
from ...core.policy import Action, allows
from ...core.rooms import SCHEME
from ...data.status import StatusReport
from . import listing, paths
from .embedder import Embedder
from .plugins import Plugins
from .relocation import Relocations
from .scanner import Scanner
from .settings import VAULTS, Located, Settings
from .values import Listed, Marked, Sensitivity, VaultChange, VaultStatus
from .visibility import NOBODY, OWNER, Viewer, Viewers
from .watching import watch

_NEW_FOLDERS = ("notes", "documents", "inbox")

logger = logging.getLogger("kithmesh.vault")


class Vault(Service):
    """The folder of notes that this device uses."""

    part = "vault"

    def __init__(self, store: Store, contacts: Contacts, places: Places) -> None:
        self._store, self._contacts, self._places = store, contacts, places
        self.settings = Settings(store)
        self.relocations = Relocations(store, self.settings)
        self.plugins = Plugins(store, self.settings, self.scan, self._failure)
        self.listeners: list[Callable[[], None]] = []  # told when the files have changed
        self.check_root: Callable[[Path], None] = lambda root: None
        self._open: tuple[Scanner, Embedder] | None = None
        # Held to scan, and to change files or the vault itself.
        self.turn = trio.Lock()
        self._chosen, self._scanned = Signal(), Signal()
        store.rebuilders.append(self._rebuild)
        store.react(self._notice_choice, VAULTS)
        store.views_check.files["vault.db"] = self._is_sound, self._index_again
        store.resources.callback(lambda: self._open and self._open[0].index.close())

    async def _notice_choice(self, _: object) -> None:
        """A vault also comes and goes when one device takes over from another."""
        self._chosen.fire()

    async def _close(self) -> None:
        if self._open:
            async with self._open[0].lock:
                self._open[0].index.close()
                self._open = None

    async def scan_in_turn(self, *deleted: str) -> tuple[Scanner, Embedder]:
        """The caller has the turn. What is `deleted` went by the owner's word."""
        if not (current := self.settings.current):
            elsewhere = self.settings.vaults.all.values()
            if any(each.in_use and self._store.stands_by_for(each.device) for each in elsewhere):
                raise NotFound("the vault is with another machine: see `kith device take-over`")
            raise NotFound("there is no vault here yet: run `kith vault use DIR`")
        if not self._open or self._open[0].vault.id != current.id:
            await self._close()
            parts = self._store, self.settings, self.plugins, current
            scanner = await trio.to_thread.run_sync(Scanner, *parts)
            self._open = scanner, Embedder(scanner, self.plugins, self._store.jobs)
        scanner, embedder = self._open
        scanner.vault, before = current, (scanner.entries, scanner.is_paused)
        await scanner.scan([*deleted, *await self.relocations.commit()])
        self.relocations.end()
        await embedder.choose()
        if before[0] is not scanner.entries or before[1] != scanner.is_paused:
            self._tell()
        return self._open

    def _tell(self) -> None:
        self._scanned.fire()
        for listener in self.listeners:
            listener()

    async def opened(self, *, afresh: bool = False) -> tuple[Scanner, Embedder]:
        """Once it has been scanned since the node started."""
        if self._open and self.is_open and not afresh:
            return self._open
        async with self.turn:
            is_done = self.is_open and not afresh
            return self._open if self._open and is_done else await self.scan_in_turn()

    @property
    def is_open(self) -> bool:
        scanner = self._open and self._open[0]
        return bool(scanner and scanner.has_scanned and scanner.vault.id == self.settings.id)

    @provides(StatusReport.vault_state)
    def _state(self) -> tuple[bool, bool]:
        return self.settings.current is not None, self.settings.is_held

    async def scanner(self) -> Scanner:
        return (await self.opened())[0]

    async def scan(self) -> VaultStatus:
        """Returns once all that is in the folder is indexed."""
        await (await self.opened(afresh=True))[1].catch_up()
        return await self.status()

    async def forget(self, folder: str) -> VaultStatus:
        """Confirm that what is missing from a folder was deleted, so that mirrors delete it too."""
        folder = await self.find(folder)
        async with self.turn:
            await self.scan_in_turn(folder)
        return await self.status()

    async def _rebuild(self) -> None:
        if self.settings.current:
            async with self.turn:
                # First a scan with what is known, by which marks follow files that have moved.
                with suppress(KithError):
                    if (await self.scan_in_turn())[0].is_paused:
                        return
                await self._drop()
            await self.scan()

    async def _is_sound(self) -> bool:
        if not self.settings.current:
            return True
        scanner = await self.scanner()
        async with scanner.lock:
            return await trio.to_thread.run_sync(scanner.index.is_sound)

    async def _index_again(self) -> None:
        async with self.turn:
            await self._drop()
        await self.scan()

    async def _drop(self) -> None:
        await self._close()
        for suffix in ("-wal", ""):
            (self._store.directory / f"vault.db{suffix}").unlink(missing_ok=True)

    async def use(
        self,
        path: str | os.PathLike[str],
        *,
        moved: bool = False,
        allow_published: bool | None = None,
    ) -> VaultStatus:
        """A folder that is new or empty is given three to begin with.

        Everything in it is private, unless it was in use before or the present one `moved` there.
        With `allow_published`, the notes that the status lists as `published` are public. That is
        off unless given, but stays as it is for the vault that is in use.
        """
        root = folder_at(path)
        if self._store.directory.resolve() == root:
            raise Invalid("that is the home, which holds your keys: choose another folder")
        self.check_root(root)
        async with self.turn:
            here, current = self.settings.here(), self.settings.current
            if moved and not current:
                raise NotFound("no vault is in use, so none has moved: leave --moved out")
            known = current if moved else next((v for v in here if v.path == str(root)), None)
            if known and not root.is_dir():
                raise Unavailable(f"the vault at {root} is missing: mount or make that folder")
            if not known:
                _make(root)
            id = known.id if known else secrets.token_hex(8)
            if allow_published is None:
                allow_published = bool(known and known.in_use and known.allow_published)
            device = to_did(self._store.logs.own)
            chosen = Located(id=id, device=device, path=str(root), allow_published=allow_published)
            if moved and self.settings.is_held:
                # Saying where it is now is the first step in checking it, and not the last.
                await self._store.write(self.settings.vaults.amend(id, chosen))
            else:
                await self._choose(chosen)
        return await self.scan()

    async def _choose(self, chosen: Located | None) -> None:
        current, post = self.settings.current, self.settings.vaults.post
        if chosen != current or self.settings.is_held:
            left = [
                v.model_copy(update={"in_use": False}) for v in self.settings.here() if v.in_use
            ]
            both = {each.id: each for each in (*left, chosen) if each}
            await self._store.write(*(post(id, each) for id, each in both.items()))
            self._chosen.fire()
            self._tell()

    async def leave(self) -> VaultStatus:
        """Nothing of it is shown or shared any more. Its files stay, and so do its marks."""
        last = await self.status()
        async with self.turn, uninterrupted():
            await self._choose(None)
            await self._drop()
        return last

    async def status(self) -> VaultStatus:
        return listing.status(await self.scanner(), self.settings)

    async def _failure(self, plugin: str) -> str | None:
        from ..notes.reader import blame

        entries = (await self.scanner()).entries if self.settings.current else {}
        failed = (
            f"{p}: {e.problem}" for p, e in entries.items() if blame(plugin) in (e.problem or "")
        )
        return next(failed, None)

    def viewers_of(self, owner: str) -> Viewers:
        """What they are to this vault now."""
        is_shut_out = owner != self._store.me and self.settings.is_held
        return NOBODY if is_shut_out else self.viewers_by_marks(owner)

    def viewers_by_marks(self, owner: str) -> Viewers:
        """What they are to this vault when it is not held."""
        if owner == self._store.me:
            return OWNER
        if (record := self._contacts.people.record(owner)).trust is Trust.BLOCKED:
            return NOBODY
        folders = {each.folder for each in self.settings.shares if self.reaches(each.place, owner)}
        clearance = "friends" if allows(record, Action.FRIENDS) else "public"
        return Viewers([Viewer(clearance, tuple(sorted(folders)))])

    def reaches(self, place: str, owner: str) -> bool:
        """Whether what is shared with the place goes to them."""
        with suppress(KithError):
            channel = self._places.get(place, writing=True).streams.id
            return not owner.startswith(SCHEME) and self._places.has_member(channel, owner)
        return False

    async def find(self, typed: str) -> str:
        """A file or a folder, in any letter case, and a note with or without `.md`."""
        path, scanner = paths.checked(typed), await self.scanner()
        if path in scanner.entries or path in listing.folders_of(scanner):
            return path
        async with self.holding(path) as (_, path):
            return path

    @asynccontextmanager
    async def holding(self, typed: str) -> AsyncGenerator[tuple[Scanner, str]]:
        """Finds it after a scan. No other command changes the vault until the block ends."""
        path = paths.checked(typed)
        async with self.turn:
            scanner, _ = await self.scan_in_turn()
            yield scanner, listing.find(scanner, path)

    async def list(
        self,
        folder: str = "",
        *,
        deep: bool = False,
        problems: bool = False,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[Listed]:
        """What is in a folder, its folders first. With `problems`, all beneath it that has one."""
        folder, scanner = await self.find(folder), await self.scanner()
        found = listing.beneath(scanner, folder, deep=deep, problems=problems)
        page, settings = page_of(found, str, after, limit), self.settings
        return Page(
            items=[listing.listed(scanner, settings, p) for p in page.items], next=page.next
        )

    async def mark(self, path: str, to: Sensitivity | None, *, dry_run: bool = False) -> Marked:
        """A file, or a folder and all in it that has no mark of its own. None takes it off.

        With `dry_run` nothing changes, and the answer tells what would be opened, and to whom.
        """
        if to not in ("private", "friends", "public", None):
            raise Invalid("a sensitivity is private, friends or public")
        async with self.holding(path) as (scanner, path):
            marked = listing.marked(scanner, self.settings, path, to)
            if not dry_run:
                await self._store.write(self.settings.marking(path, to))
        return marked

    def history(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[VaultChange]:
        """What was indexed, newest first."""
        return self.settings.history(after, limit)

    @background_task(Activity.LASTING)
    async def watch(self) -> None:
        """Pick up outside edits as they happen, until cancelled."""
        while True:
            current = self.settings.current
            async with trio.open_nursery() as nursery:
                if current:
                    nursery.start_soon(self._follow, Path(current.path))
                await self._chosen.until(lambda was=current: self.settings.current != was)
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
                    if str(error) != said and self.settings.current:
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


def folder_at(path: str | os.PathLike[str]) -> Path:
    try:
        os.fspath(path).encode()
        found = Path(path).expanduser().resolve()
        if not os.fspath(path).strip() or (found.exists() and not found.is_dir()):
            raise Invalid(f"{os.fspath(path)[:200]!r} is not a folder: give one")
    except (OSError, ValueError, RuntimeError):
        raise Invalid(f"{os.fspath(path)[:200]!r} cannot be a folder's path: check it") from None
    return found


def _make(root: Path) -> None:
    try:
        root.mkdir(parents=True, exist_ok=True)
        for name in () if any(root.iterdir()) else _NEW_FOLDERS:
            (root / name).mkdir()
    except OSError as error:
        raise Invalid(f"{root}: {error.strerror}: choose another folder") from None

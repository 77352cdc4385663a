"""This device's vault: choosing it, browsing it, and saying who may see what."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ....base.errors import Invalid, KithError, NotFound, Unavailable
from ....base.tasks import uninterrupted
from ....crypto import to_did
from ....store import Store
from ...contract import HOST, OWNER, Service, operation, port, provides
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core.contacts import Contacts, Trust
from ...core.places import Places
from ...core.policy import Action, allows
from ...core.rooms import SCHEME
from ...data.status import StatusReport
from ..disk import folder_at, make_folder
from . import history, listing
from .indexer import Indexer
from .settings import Settings, VaultLocation
from .values import DiskPath, DryRun, Listed, Marked, Sensitivity, VaultChange, VaultStatus
from .visibility import NOBODY, Viewer, Viewers
from .visibility import OWNER as AS_OWNER

_NewSensitivity = Annotated[
    Sensitivity | None, Field(alias="sensitivity", description="Null takes the mark off")
]


class Vault(Service):
    """The folder of notes that this device uses."""

    part = "vault"

    def __init__(
        self, store: Store, contacts: Contacts, places: Places, settings: Settings, indexer: Indexer
    ) -> None:
        self._store, self._contacts, self._places = store, contacts, places
        self.settings, self._indexer = settings, indexer

    @port
    def check_root(self, root: Path, /) -> None:
        """Raises `Invalid` if the folder cannot be a vault, since it has another use."""

    @provides(StatusReport.vault_state)
    def _state(self) -> tuple[bool, bool]:
        return self.settings.current is not None, self.settings.is_held

    @operation("PUT /vault", HOST, body="NewVault")
    async def use(
        self,
        path: DiskPath,
        *,
        moved: Annotated[
            bool, Field(description="The present one is now there, and keeps its marks")
        ] = False,
        allow_published: Annotated[
            bool | None, Field(description="Let `published: true` make a note public")
        ] = None,
    ) -> VaultStatus:
        """Take a folder as the vault, or make one. Returns once it is indexed.

        A new or empty folder is given three to begin with. Everything in it is private, unless it
        was in use before or the present vault `moved` there. `allow_published` is off unless given,
        but stays as it is for the vault that is in use.
        """
        root = folder_at(path)
        if self._store.directory.resolve() == root:
            raise Invalid("that is the home, which holds your keys: choose another folder")
        self.check_root(root)
        async with self._indexer.lock:
            here, current = self.settings.here(), self.settings.current
            if moved and not current:
                raise NotFound("no vault is in use, so none has moved: leave --moved out")
            known = current if moved else next((v for v in here if v.path == str(root)), None)
            if known and not root.is_dir():
                raise Unavailable(f"the vault at {root} is missing: mount or make that folder")
            if not known:
                make_folder(root, "notes", "documents", "inbox")
            id = known.id if known else secrets.token_hex(8)
            if allow_published is None:
                allow_published = bool(known and known.in_use and known.allow_published)
            device = to_did(self._store.logs.own)
            chosen = VaultLocation(
                id=id, device=device, path=str(root), allow_published=allow_published
            )
            if moved and self.settings.is_held:
                # Saying where it is now is the first step in checking it, and not the last.
                await self._store.write(self.settings.vaults.amend(id, chosen))
            else:
                await self._choose(chosen)
        return await self._indexer.scan()

    async def _choose(self, chosen: VaultLocation | None) -> None:
        current, post = self.settings.current, self.settings.vaults.post
        if chosen != current or self.settings.is_held:
            left = [
                v.model_copy(update={"in_use": False}) for v in self.settings.here() if v.in_use
            ]
            both = {each.id: each for each in (*left, chosen) if each}
            await self._store.write(*(post(id, each) for id, each in both.items()))
            self._indexer.announce_change()

    @operation("DELETE /vault", HOST)
    async def leave(self) -> VaultStatus:
        """Stop showing and sharing the vault. Its files stay, and so do its marks."""
        last = await self._indexer.status()
        async with self._indexer.lock, uninterrupted():
            await self._choose(None)
            await self._indexer.delete_index()
        return last

    def viewers_of(self, owner: str) -> Viewers:
        """What another owner may see of this vault now."""
        is_shut_out = owner != self._store.me and self.settings.is_held
        return NOBODY if is_shut_out else self.viewers_by_marks(owner)

    def viewers_by_marks(self, owner: str) -> Viewers:
        """What another owner may see of this vault when it is not held."""
        if owner == self._store.me:
            return AS_OWNER
        if (record := self._contacts.people.record(owner)).trust is Trust.BLOCKED:
            return NOBODY
        folders = {each.folder for each in self.settings.shares if self.reaches(each.place, owner)}
        clearance = "friends" if allows(record, Action.FRIENDS) else "public"
        return Viewers([Viewer(clearance, tuple(sorted(folders)))])

    def reaches(self, place: str, owner: str) -> bool:
        """Whether what is shared with the place goes to that owner."""
        with suppress(KithError):
            channel = self._places.get(place, writing=True).streams.id
            return not owner.startswith(SCHEME) and self._places.has_member(channel, owner)
        return False

    @operation("GET /vault/files", OWNER)
    async def list(
        self,
        folder: str = "",
        *,
        deep: bool = False,
        problems: bool = False,
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[Listed]:
        """What is in a folder of the vault, its folders first.

        With `deep` it is all that is beneath the folder, and with `problems` all that has one.
        """
        folder, scanner = await self._indexer.find(folder), await self._indexer.scanner()
        found = listing.beneath(scanner, folder, deep=deep, problems=problems)
        page = page_of(found, str, after, limit)
        return Page(items=[listing.listed(scanner, path) for path in page.items], next=page.next)

    @operation("PUT /vault/sensitivity", OWNER, id="mark", body="NewMark")
    async def mark(self, path: str, to: _NewSensitivity, *, dry_run: DryRun = False) -> Marked:
        """Say who may see a file, or a folder and all in it that has no mark of its own.

        With `dry_run` nothing changes, and the answer tells what would be opened, and to whom.
        """
        if to not in ("private", "friends", "public", None):
            raise Invalid("a sensitivity is private, friends or public")
        async with self._indexer.holding(path) as (scanner, path):
            marked = listing.marked(scanner, path, to)
            if not dry_run:
                await self._store.write(self.settings.marking(path, to))
        return marked

    @operation("GET /vault/history", OWNER, id="vault_history")
    def history(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[VaultChange]:
        """The changes to the vault's files that were indexed, newest first."""
        return history.page(self._store, self.settings.id, after, limit)

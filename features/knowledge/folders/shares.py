"""Sharing a folder, and showing the owner what a peer gets."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ....base.errors import Conflict, Invalid, NotFound
from ....store import Store
from ....store.channels import is_room
from ...contract import HOST, OWNER, Service, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core.contacts import fold
from ...core.places import PlaceName, Places
from .. import paths
from ..vault import (
    FRIEND,
    NOBODY,
    STRANGER,
    Answers,
    Indexer,
    Note,
    Scanner,
    Settings,
    SharedFolder,
    Vault,
    Viewer,
    Viewers,
)
from .publisher import Publisher
from .values import Seen, Share

_ANYONE = {"friends": FRIEND, "public": STRANGER}
_As = Annotated[PlaceName, Field(alias="as", description="A peer, a room, `friends` or `public`")]


def _missing(share: SharedFolder, scanner: Scanner) -> str | None:
    absent = scanner.entries if scanner.is_paused else scanner.missing
    if count := sum(paths.is_within(path, share.folder) for path in absent):
        return f"{count:,} of its files are missing, and mirrors keep them: see `kith vault status`"
    return None


@dataclass(eq=False)
class Shares(Service):
    """The folders that this device's vault shares."""

    part = "shares"

    _store: Store
    _places: Places
    _vault: Vault
    _settings: Settings
    _indexer: Indexer
    _answers: Answers
    _publisher: Publisher

    def _error(self, share: SharedFolder, scanner: Scanner) -> str | None:
        if self._settings.is_held:
            return "nothing is sent until you have checked the vault: see `kith vault status`"
        return _missing(share, scanner) or self._publisher.errors.get(share.place)

    async def _share(self, share: SharedFolder) -> Share:
        outgoing, scanner = await self._publisher.outgoing([share]), await self._indexer.scanner()
        unsent = scanner.entries.keys() - outgoing.keys()
        return Share(
            folder=share.folder,
            to=share.place,
            all_files=share.all_files,
            files=len(outgoing),
            withheld=sum(paths.is_within(path, share.folder) for path in unsent),
            error=self._error(share, scanner),
        )

    @operation("POST /vault/shares", HOST, id="share_folder", body="NewShare")
    async def add(self, folder: str, to: PlaceName, *, all_files: bool = False) -> Share:
        """Replicate a folder of the vault to a peer, a room or `self`.

        `all_files` also sends the attachments that no note uses.
        """
        place = self._places.get(to, writing=True)
        async with self._indexer.holding(folder) as (scanner, folder):
            if folder in scanner.entries:
                raise Invalid(f"{folder!r} is a file: share a folder, or use `kith file send`")
            vault = scanner.vault.id
            share = SharedFolder(vault=vault, folder=folder, place=place.id, all_files=all_files)
            await self._store.write(self._settings.sharing(share))
        await self._publisher.publish()
        return await self._share(share)

    @operation("DELETE /vault/shares", HOST, id="unshare_folder")
    async def remove(self, folder: str, to: PlaceName | None = None) -> Page[Share]:
        """Stop sharing a folder with one peer or room, or with all. Mirrors delete its files."""
        wanted, shares = paths.checked(folder), self._settings.shares
        place = to if to is None or to in {s.place for s in shares} else self._places.get(to).id
        theirs = [each for each in shares if place in (None, each.place)]
        found = [each for each in theirs if each.folder == wanted] or [
            each for each in theirs if each.folder.casefold() == wanted.casefold()
        ]
        if not found:
            raise NotFound(f"{wanted[:200]!r} is not shared so: see `kith vault shares`")
        ended = [await self._share(each) for each in found]
        async with self._indexer.lock:
            if any(each not in self._settings.shares for each in found):
                raise Conflict(f"{wanted[:200]!r} has just moved: see `kith vault shares`")
            await self._store.write(*(self._settings.sharing(each, on=False) for each in found))
        await self._publisher.publish()
        return Page(items=ended, next=None)

    @operation("GET /vault/shares", OWNER)
    async def list(self) -> Page[Share]:
        """The folders that you share, and with whom."""
        await self._publisher.publish()
        return Page(items=[await self._share(each) for each in self._settings.shares], next=None)

    def _anyone(self, name: PlaceName) -> Viewers | None:
        """The viewers that `friends` or `public` means, unless a contact or room is so named."""
        if not isinstance(name, str) or name not in _ANYONE:
            return None
        is_taken = any(fold(place.label or "") == name for place in self._places.trusted())
        return None if is_taken else _ANYONE[name]

    def viewers(self, name: PlaceName) -> Viewers:
        """What a peer, a room, or anyone among `friends` or `public` may see."""
        if anyone := self._anyone(name):
            return anyone
        if not is_room((place := self._places.get(name)).chat.id):
            return self._vault.viewers_by_marks(place.id)
        return Viewers(
            [Viewer(None, tuple(s.folder for s in self._settings.shares if s.place == place.id))]
        )

    @operation("GET /vault/preview", OWNER, id="preview")
    async def preview(
        self, name: _As, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Seen]:
        """Every file of the vault that a peer, a room, `friends` or `public` gets."""
        scanner = await self._indexer.scanner(afresh=after is None)
        viewers, copied = self.viewers(name), set[str]()
        if not self._anyone(name) and viewers != NOBODY:
            whom, by_place = self._places.get(name).id, defaultdict[str, list[SharedFolder]](list)
            for share in self._settings.shares:
                if share.place == whom or self._vault.reaches(share.place, whom):
                    by_place[share.place].append(share)
            for shares in by_place.values():
                copied.update(await self._publisher.outgoing(shares))
        entries, seen = scanner.entries, scanner.visible_to(viewers).files
        page = page_of(sorted((copied | seen.keys()) & entries.keys()), str, after, limit)
        items = [
            Seen(path=path, kind=entries[path].kind, answers=path in seen, copied=path in copied)
            for path in page.items
        ]
        return Page(items=items, next=page.next)

    async def as_file(self, path: str) -> str | None:
        """The id of a copy to attach, with only what others may read. None if it cannot go."""
        with suppress(NotFound, Invalid):
            scanner = await self._indexer.scanner(afresh=True)
            entry = scanner.entries.get(path := await self._indexer.find(path))
            if entry and entry.consent != "refused" and path in scanner.walk.files:
                return (await self._publisher.file_of(scanner, path)).id
        return None

    @operation("GET /vault/preview/{path:path}", OWNER, id="preview_note")
    async def preview_note(self, name: _As, path: str) -> Note:
        """A note as a peer, a room, `friends` or `public` gets it."""
        return await self._answers.note(lambda: self.viewers(name), path)

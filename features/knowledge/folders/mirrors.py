"""Read-only copies of what others share, kept level with the log and so usable offline."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import trio

from ....base.errors import Invalid, NotFound
from ....crypto import to_did
from ....store import Store
from ...contract import (
    AbsolutePath,
    DeviceRegister,
    Page,
    Service,
    Value,
    background_task,
)
from ...core.contacts import Contacts, Trust
from ...core.files import Files, safe_name
from ...core.places import PlaceId, PlaceName, Places
from ..vault import Vault
from ..vault.settings import name_for
from ..vault.vault import folder_at
from .copies import STREAM, Copy, copies_in
from .levelling import Levelling
from .values import Mirror, OfferedFolder

MIRRORS = "kith.mirrors"
_MOST_TOLD = 100


class Kept(Value):
    device: str
    source: PlaceId
    path: AbsolutePath


class Mirrors(Service):
    part = "mirrors"

    def __init__(
        self, store: Store, contacts: Contacts, places: Places, files: Files, vault: Vault
    ) -> None:
        self._store, self._contacts, self._places = store, contacts, places
        self._files, self._vault = files, vault
        self._kept, self._turn = DeviceRegister(store, MIRRORS, Kept), trio.Lock()
        self._is_waiting = False
        self._reactor = store.react(self._react, STREAM, MIRRORS)
        vault.check_root = self._check_apart

    async def _react(self, _: object) -> None:
        if self._here():
            await self.list()

    def _here(self) -> dict[str, Kept]:
        return {id: each for id, each in self._kept.all.items() if self._store.is_here(each.device)}

    def _check_apart(self, root: Path, *others: str) -> None:
        """Or another's notes could be passed on as your own."""
        for other in map(Path, (*others, *(each.path for each in self._here().values()))):
            if root.is_relative_to(other) or other.is_relative_to(root):
                raise Invalid(
                    f"that overlaps the vault or the mirror at {other}: choose another folder"
                )

    @background_task()
    async def run(self) -> None:
        """Go on whenever an attachment has come."""
        while True:
            seen = self._files.changes
            await self._files.changed.until(lambda seen=seen: self._files.changes != seen)
            if self._is_waiting:
                self._reactor.notify(None)

    async def add(self, peer: PlaceName, path: str | os.PathLike[str]) -> Mirror:
        """Of all that a peer, `self` or the members of a room share with you."""
        root, source = folder_at(path), self._places.get(peer).id
        kept = Kept(device=to_did(self._store.logs.own), source=source, path=str(root))
        # The same again has the same name, and so knows the files that it wrote before.
        id = name_for(
            to_did((self._store.replaced or [self._store.logs.own])[-1]), source, kept.path
        )
        if not (known := [n for n, each in self._here().items() if each == kept]):
            self._check_apart(
                root, *(each.path for each in self._vault.settings.here() if each.in_use)
            )
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Invalid(f"{root}: {error.strerror}: choose another folder") from None
        await self._store.write(*([] if known else [self._kept.post(id, kept)]))
        return next(each for each in (await self.list()).items if each.path == kept.path)

    async def remove(self, path: str | os.PathLike[str]) -> Mirror:
        """Its files stay as they are."""
        root = str(folder_at(path))
        for id, kept in self._here().items():
            if kept.path == root:
                async with self._turn:
                    last = await self._level(id, kept)
                    await self._store.write(self._kept.post(id, None))
                return last
        raise NotFound(f"there is no mirror at {root}: see `kith vault shares`")

    async def list(self) -> Page[Mirror]:
        """Each after bringing it up to date."""
        async with self._turn:
            self._is_waiting = True
            items = [await self._level(*each) for each in self._here().items()]
            self._is_waiting = any(each.waiting for each in items)
        return Page(items=sorted(items, key=lambda each: each.path), next=None)

    def _coming(self) -> Iterator[tuple[str, Copy]]:
        """What others, and the owner's other devices, share: each with its place."""
        own, me = {each.id for each in self._vault.settings.here()}, self._store.me
        with self._store.read() as snapshot:
            held = {c: copies_in(snapshot, c) for c in sorted(snapshot.timeline.channels(STREAM))}
        for channel, copies in held.items():
            if place := self._places.of(channel):
                for copy in copies:
                    if copy.author != me or (place.id == me and copy.vault not in own):
                        yield place.id, copy

    def offered(self) -> Page[OfferedFolder]:
        trust = self._contacts.people.trust
        counts = Counter((copy.author, place) for place, copy in self._coming())
        items = [
            OfferedFolder(peer=peer, via=via, files=count)
            for (peer, via), count in sorted(counts.items())
            if trust(peer) is not Trust.BLOCKED and (via != peer or trust(peer) is not Trust.PUBLIC)
        ]
        return Page(items=items, next=None)

    def _wanted(self, source: str) -> dict[str, Copy]:
        """In a room's mirror, each member has a folder."""
        wanted, people = dict[str, Copy](), self._contacts.people
        # What a peer shares with you alone holds at least as much as their copy for a room.
        for place, copy in sorted(self._coming(), key=lambda each: each[0] == source):
            if copy.author == source:
                wanted[copy.path] = copy
            elif place == source:
                folder = safe_name(people.alias(copy.author) or copy.author.rpartition(":")[2])
                wanted[f"{folder}/{copy.path}"] = copy
        return wanted

    async def _level(self, id: str, kept: Kept) -> Mirror:
        root, wanted = Path(kept.path), self._wanted(kept.source)
        job = Levelling(self._store, self._files, f"mirror {id}", root)
        if root.is_dir():
            await job.run(wanted)
        else:
            job.problems.append(f"{root} is missing, so the mirror is paused")
        problems = job.problems[:_MOST_TOLD]
        return Mirror(
            peer=kept.source,
            path=kept.path,
            files=job.level,
            waiting=job.waiting,
            problems=problems,
        )

"""Read-only copies of what others share, written from the log and so usable offline."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import trio

from ....base.errors import Invalid, NotFound
from ....crypto import to_did
from ....store import Store
from ...contract import (
    HOST,
    OWNER,
    AbsolutePath,
    DeviceRegister,
    Service,
    Value,
    background_task,
    operation,
    provides,
    reacts_to,
)
from ...contract.pages import Page
from ...core.contacts import Contacts, Trust
from ...core.files import Files, safe_name
from ...core.places import PlaceId, PlaceName, Places
from ..disk import folder_at, make_folder
from ..vault import DiskPath, Settings, Vault, name_for
from .copies import FOLDERS, Copy, copies_in
from .updating import MirrorUpdate
from .values import Mirror, OfferedFolder

MIRRORS = "kith.mirrors"
_MOST_PROBLEMS = 100


class MirrorSetting(Value):
    """Where on a device's disk the files from a peer or a room are kept."""

    device: str
    source: PlaceId
    path: AbsolutePath


class Mirrors(Service):
    """Read-only folders on this device that hold what others share with you."""

    part = "mirrors"

    def __init__(
        self, store: Store, contacts: Contacts, places: Places, files: Files, settings: Settings
    ) -> None:
        self._store, self._contacts, self._places = store, contacts, places
        self._files, self._settings = files, settings
        self._mirrors, self._lock = DeviceRegister(store, MIRRORS, MirrorSetting), trio.Lock()
        self._is_waiting = False

    @reacts_to(FOLDERS, MIRRORS)
    async def _react(self, _: object) -> None:
        if self._here():
            await self.list()

    def _here(self) -> dict[str, MirrorSetting]:
        return {
            id: each for id, each in self._mirrors.all.items() if self._store.is_here(each.device)
        }

    @provides(Vault.check_root)
    def _check_apart(self, root: Path, *others: str) -> None:
        """In a vault that overlapped a mirror, another's notes could be passed on as your own."""
        for other in map(Path, (*others, *(each.path for each in self._here().values()))):
            if root.is_relative_to(other) or other.is_relative_to(root):
                raise Invalid(
                    f"that overlaps the vault or the mirror at {other}: choose another folder"
                )

    @background_task()
    async def run(self) -> None:
        """Update the mirrors whenever an attachment has come that one may be waiting for."""
        while True:
            seen = self._files.changes
            await self._files.changed.until(lambda seen=seen: self._files.changes != seen)
            if self._is_waiting:
                self._react.wake()

    @operation("POST /mirrors", HOST, id="add_mirror", body="NewMirror")
    async def add(self, peer: PlaceName, path: DiskPath) -> Mirror:
        """Keep a read-only copy of all that a peer, a room or `self` shares with you."""
        root, source = folder_at(path), self._places.get(peer).id
        mirror = MirrorSetting(device=to_did(self._store.logs.own), source=source, path=str(root))
        # A mirror that is added again has the same id, and so knows the files that it wrote.
        first_device = to_did((self._store.replaced or [self._store.logs.own])[-1])
        id = name_for(first_device, source, mirror.path)
        if not (known := [n for n, each in self._here().items() if each == mirror]):
            self._check_apart(root, *(each.path for each in self._settings.here() if each.in_use))
        make_folder(root)
        await self._store.write(*([] if known else [self._mirrors.post(id, mirror)]))
        return next(each for each in (await self.list()).items if each.path == mirror.path)

    @operation("DELETE /mirrors", HOST, id="remove_mirror")
    async def remove(self, path: DiskPath) -> Mirror:
        """Stop keeping the mirror at a path. Its files stay as they are."""
        root = str(folder_at(path))
        for id, mirror in self._here().items():
            if mirror.path == root:
                async with self._lock:
                    last = await self._update(id, mirror)
                    await self._store.write(self._mirrors.post(id, None))
                return last
        raise NotFound(f"there is no mirror at {root}: see `kith vault shares`")

    @operation("GET /mirrors", OWNER)
    async def list(self) -> Page[Mirror]:
        """This device's mirrors, each after bringing it up to date with what the node holds."""
        async with self._lock:
            self._is_waiting = True
            items = [await self._update(*each) for each in self._here().items()]
            self._is_waiting = any(each.waiting for each in items)
        return Page(items=sorted(items, key=lambda each: each.path), next=None)

    def _incoming(self) -> Iterator[tuple[str, Copy]]:
        """What others, and the owner's other devices, share: each with its place."""
        own, me = {each.id for each in self._settings.here()}, self._store.me
        with self._store.read() as snapshot:
            channels = sorted(snapshot.timeline.channels(FOLDERS.name))
            held = {channel: copies_in(snapshot, channel) for channel in channels}
        for channel, copies in held.items():
            if place := self._places.of(channel):
                for copy in copies:
                    if copy.author != me or (place.id == me and copy.vault not in own):
                        yield place.id, copy

    @operation("GET /mirrors/offered", OWNER, id="list_offered")
    def offered(self) -> Page[OfferedFolder]:
        """Who shares files with you, and how many."""
        trust = self._contacts.people.trust
        counts = Counter((copy.author, place) for place, copy in self._incoming())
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
        for place, copy in sorted(self._incoming(), key=lambda each: each[0] == source):
            if copy.author == source:
                wanted[copy.path] = copy
            elif place == source:
                folder = safe_name(people.alias(copy.author) or copy.author.rpartition(":")[2])
                wanted[f"{folder}/{copy.path}"] = copy
        return wanted

    async def _update(self, id: str, mirror: MirrorSetting) -> Mirror:
        update = MirrorUpdate(self._store, self._files, f"mirror {id}", Path(mirror.path))
        await update.run(self._wanted(mirror.source))
        return Mirror(
            peer=mirror.source,
            path=mirror.path,
            files=update.up_to_date,
            waiting=update.waiting,
            problems=update.problems[:_MOST_PROBLEMS],
        )

"""Read-only copies of what others share, kept level with the log and so usable offline."""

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
    Page,
    Service,
    Value,
    background_task,
    operation,
    provides,
    reacts_to,
)
from ...core.contacts import Contacts, Trust
from ...core.files import Files, safe_name
from ...core.places import PlaceId, PlaceName, Places
from ..vault import DiskPath, Settings, Vault, folder_at
from ..vault.settings import name_for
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
    """Read-only folders on this device that hold what others share with you."""

    part = "mirrors"

    def __init__(
        self, store: Store, contacts: Contacts, places: Places, files: Files, settings: Settings
    ) -> None:
        self._store, self._contacts, self._places = store, contacts, places
        self._files, self._settings = files, settings
        self._kept, self._lock = DeviceRegister(store, MIRRORS, Kept), trio.Lock()
        self._is_waiting = False

    @reacts_to(STREAM, MIRRORS)
    async def _react(self, _: object) -> None:
        if self._here():
            await self.list()

    def _here(self) -> dict[str, Kept]:
        return {id: each for id, each in self._kept.all.items() if self._store.is_here(each.device)}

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
        """Go on whenever an attachment has come."""
        while True:
            seen = self._files.changes
            await self._files.changed.until(lambda seen=seen: self._files.changes != seen)
            if self._is_waiting:
                self._react.wake()

    @operation("POST /mirrors", HOST, id="add_mirror", body="NewMirror")
    async def add(self, peer: PlaceName, path: DiskPath) -> Mirror:
        """Keep a read-only copy of all that a peer, a room or `self` shares with you."""
        root, source = folder_at(path), self._places.get(peer).id
        kept = Kept(device=to_did(self._store.logs.own), source=source, path=str(root))
        # The same again has the same name, and so knows the files that it wrote before.
        id = name_for(
            to_did((self._store.replaced or [self._store.logs.own])[-1]), source, kept.path
        )
        if not (known := [n for n, each in self._here().items() if each == kept]):
            self._check_apart(root, *(each.path for each in self._settings.here() if each.in_use))
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Invalid(f"{root}: {error.strerror}: choose another folder") from None
        await self._store.write(*([] if known else [self._kept.post(id, kept)]))
        return next(each for each in (await self.list()).items if each.path == kept.path)

    @operation("DELETE /mirrors", HOST, id="remove_mirror")
    async def remove(self, path: DiskPath) -> Mirror:
        """Stop keeping the mirror at a path. Its files stay as they are."""
        root = str(folder_at(path))
        for id, kept in self._here().items():
            if kept.path == root:
                async with self._lock:
                    last = await self._level(id, kept)
                    await self._store.write(self._kept.post(id, None))
                return last
        raise NotFound(f"there is no mirror at {root}: see `kith vault shares`")

    @operation("GET /mirrors", OWNER)
    async def list(self) -> Page[Mirror]:
        """This device's mirrors, each after bringing it up to date with what the node holds."""
        async with self._lock:
            self._is_waiting = True
            items = [await self._level(*each) for each in self._here().items()]
            self._is_waiting = any(each.waiting for each in items)
        return Page(items=sorted(items, key=lambda each: each.path), next=None)

    def _coming(self) -> Iterator[tuple[str, Copy]]:
        """What others, and the owner's other devices, share: each with its place."""
        own, me = {each.id for each in self._settings.here()}, self._store.me
        with self._store.read() as snapshot:
            held = {c: copies_in(snapshot, c) for c in sorted(snapshot.timeline.channels(STREAM))}
        for channel, copies in held.items():
            if place := self._places.of(channel):
                for copy in copies:
                    if copy.author != me or (place.id == me and copy.vault not in own):
                        yield place.id, copy

    @operation("GET /mirrors/offered", OWNER, id="list_offered")
    def offered(self) -> Page[OfferedFolder]:
        """Who shares files with you, and how many."""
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

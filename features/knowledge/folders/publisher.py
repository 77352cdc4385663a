"""Keeping what each channel holds equal to what its members may have."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

import trio

from ....base.errors import Invalid, KithError, NotFound, StoreFailed
from ....store import Channel, Event, Store, Topic
from ....store.channels import Attachment, Erasure, Item
from ...contract import Activity, Service, on_change, on_start, provides, reacts_to
from ...core.contacts import CONTACTS
from ...core.files import File, Files, check_size
from ...core.places import Places
from .. import disk, paths
from ..vault import MARKS, SHARES, VAULTS, Indexer, Resolver, Scanner, Settings, SharedFolder, shown
from .copies import FOLDERS, Copy, SharedFile, copies_in, posting
from .selection import OutgoingFile, Renderings, for_others, for_self

# Text up to this size travels in the log, and so through bundles too. The rest is attached.
_INLINE_BYTES = 256 << 10
_COMMIT_ITEMS, _COMMIT_BYTES = 500, 4 << 20
_PIECE_BYTES = 1 << 20
_START_SECONDS = 5


class _Outdated(Exception):
    """The vault or its marks changed while files were being readied."""


class Publisher(Service):
    """Writes a copy of each shared file to its channel, and erases those no longer shared."""

    def __init__(
        self, store: Store, places: Places, files: Files, settings: Settings, indexer: Indexer
    ) -> None:
        self._store, self._places, self._files = store, places, files
        self._settings, self._indexer, self._lock = settings, indexer, trio.Lock()
        self.errors: dict[str, str] = {}  # by place
        self._renderings = defaultdict[str, Renderings](Renderings)  # by place
        self._is_live = False

    @provides(Indexer.files_changed)
    def _notice_files(self) -> None:
        self._react.wake()

    @on_change(FOLDERS)
    def _notice_old_copies(self, _: set[Topic]) -> None:
        """Peers bring back copies that a former key sent, and that may have been closed since."""
        if self._store.takeovers.outdated:
            self._react.wake()

    @on_start(Activity.ONLINE)
    async def start(self) -> None:
        """Before peers are met, take back what was made private while the node was off."""
        self._is_live = True
        if self._settings.here():
            self._react.wake()
            with trio.move_on_after(_START_SECONDS):
                await self._store.engine.stepped.until(lambda: self._react.idle)

    @reacts_to(SHARES, MARKS, VAULTS, CONTACTS)
    async def _react(self, _: object) -> None:
        # A command that meets no peer need not wait for a scan.
        if self._is_live or self._indexer.is_open:
            await self.publish()

    async def outgoing(self, shares: Sequence[SharedFolder]) -> dict[str, OutgoingFile]:
        """The files that go with these shares, which are all with one peer or room."""
        if not shares:
            return {}
        scanner, marks = await self._indexer.scanner(), self._settings.marks
        sent = {each.path: each.digest for each in self._sent(shares[0].place, {scanner.vault.id})}
        if shares[0].place == self._store.me:
            return await scanner.locked(for_self, scanner, shares, sent)
        renderings = self._renderings[shares[0].place]
        return await scanner.locked(for_others, scanner, shares, marks, sent, renderings)

    def _sent(self, place: str, vaults: set[str]) -> list[Copy]:
        with suppress(NotFound), self._store.read() as snapshot:
            held = copies_in(snapshot, self._places.get(place).streams.id)
            return [e for e in held if e.author == self._store.me and e.vault in vaults]
        return []

    async def publish(self) -> None:
        if not (vaults := {each.id for each in self._settings.here()}) or self._settings.is_held:
            return
        async with self._lock:
            with self._store.read() as snapshot:
                used = map(self._places.of, snapshot.timeline.channels(FOLDERS.name))
                names = {place.id for place in used if place}
            self.errors = {}
            for name in sorted(names | {each.place for each in self._settings.shares}):
                try:
                    await self._publish(name, vaults)
                except _Outdated:
                    self._react.wake()
                except StoreFailed:
                    raise
                except KithError as error:
                    self.errors[name] = str(error)

    async def _publish(self, name: str, vaults: set[str]) -> None:
        channel, settings = self._places.get(name, writing=True).streams, self._settings
        if not (shares := [each for each in settings.shares if each.place == name]):
            self._renderings.pop(name, None)
        scanner = await self._indexer.scanner() if shares else None
        state = settings.shares, settings.marks, scanner and scanner.entries

        def check() -> None:
            now = settings.shares, settings.marks, scanner and scanner.entries
            if state != now or settings.is_held:
                raise _Outdated

        if shares != [each for each in state[0] if each.place == name]:
            raise _Outdated
        outgoing = await self.outgoing(shares)
        missing, stale = self._differences(self._sent(name, vaults), outgoing)
        # What is taken back goes first, but an attachment that only moves is not fetched again.
        moving = {each.digest for each in missing.values()}
        gone = [p for p, c in stale.items() if p not in missing and c[0].digest not in moving]
        await self._store.write(*self._erasing(channel, [c for p in gone for c in stale.pop(p)]))
        items, size = list[Item](), 0
        for path, each in missing.items():
            assert scanner
            try:
                body, file = await self._prepared(scanner, path, each)
            except (Invalid, OSError) as error:
                self.errors[name] = f"{path} is not sent: {getattr(error, 'strerror', error)}"
                stale.pop(path, None)  # mirrors keep the last version that could be read
                continue
            items += posting(channel, body, file), *self._erasing(channel, stale.pop(path, ()))
            if (size := size + len(body.text or "")) > _COMMIT_BYTES or len(items) > _COMMIT_ITEMS:
                await self._store.write(*items, check=check)
                items, size = [], 0
        rest = [copy for copies in stale.values() for copy in copies]
        await self._store.write(*items, *self._erasing(channel, rest), check=check)

    def _differences(
        self, own: Sequence[Copy], outgoing: dict[str, OutgoingFile]
    ) -> tuple[dict[str, OutgoingFile], dict[str, list[Copy]]]:
        """The files that are still to be sent, and the copies that are to go, both by path."""
        missing, stale = dict(outgoing), defaultdict[str, list[Copy]](list)
        vault, forked = self._settings.id, self._store.logs.forked
        # Some peers never get the copies in forked logs, so those go anew.
        stopped = {e.id.hex() for e in self._events(own if forked else ()) if e.log in forked}
        for copy in own:
            wanted = copy.vault == vault and missing.get(copy.path)
            is_here = not copy.file or bytes.fromhex(copy.file) in self._store.blobs.held
            if wanted and wanted.digest == copy.digest and is_here and copy.id not in stopped:
                del missing[copy.path]
            else:
                stale[copy.path].append(copy)
        return missing, stale

    async def file_of(self, scanner: Scanner, path: str) -> File:
        """A file of the vault as an attachment, without what a note hides from others."""
        entry = scanner.entries[path]
        content = await scanner.locked(scanner.index.content, entry.key)
        text = shown(content, path, Resolver([path])) if entry.kind == "note" else content.copy
        source = _pieces(scanner.walk.files[path]) if text is None else text.encode()
        return await self._files.add(source, name=paths.name(path))

    def _events(self, copies: Sequence[Copy]) -> list[Event]:
        with self._store.read() as snapshot:
            return snapshot.timeline.many(bytes.fromhex(each.id) for each in copies)

    def _erasing(self, channel: Channel, copies: Sequence[Copy]) -> list[Erasure]:
        return [Erasure(channel, event) for event in self._events(copies)]

    async def _prepared(
        self, scanner: Scanner, path: str, outgoing: OutgoingFile
    ) -> tuple[SharedFile, Attachment | None]:
        body, found = SharedFile(vault=scanner.vault.id, path=path, digest=outgoing.digest), None
        if outgoing.text is not None:
            data = outgoing.text.encode()
        elif (found := scanner.walk.files.get(path)) and not scanner.is_paused:
            check_size(found.size)
            is_small = found.size <= _INLINE_BYTES
            data = b"".join([piece async for piece in _pieces(found)]) if is_small else None
        else:
            raise Invalid("its folder is missing")
        if data is not None and len(data) <= _INLINE_BYTES:
            with suppress(UnicodeError):
                return body.model_copy(update={"text": data.decode()}), None
        source = _pieces(found) if found and data is None else data or b""
        file = await self._files.add(source, name=paths.name(path))
        return body, self._files.attachments([file])[0]


async def _pieces(found: disk.DiskFile) -> AsyncIterator[bytes]:
    with disk.opened(found.disk) as file:
        while piece := await trio.to_thread.run_sync(file.read, _PIECE_BYTES):
            yield piece
    if disk.stamp_of(found.disk) != found.stamp:
        raise Invalid("it is being changed")

import math
import os
import re
import tempfile
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import trio

from ....base import cbor
from ....base.errors import Conflict, Invalid, NotFound, StoreFailed, TooLarge, Unavailable
from ....base.files import reporting
from ....base.signal import Signal
from ....base.tasks import ThreadQueue, persisting
from ....store import Channel, Event, Kind, Post, Projection, Snapshot, Store, View
from ....store.blobs import CHUNK_BYTES, Blob
from ....store.channels.attachments import MAX_FILE_BYTES, Attachment
from ....store.channels.timeline import ERASED
from ....store.contents import DROPPED
from ....store.database import u64
from ....store.log import Damaged
from ....sync import Peer, Questions, Replicator
from ...contract import DEFAULT_LIMIT, Page, Service, background_task, multiport, page_of
from ..access import Access, Credential
from ..contacts import Contacts, Trust
from ..peers import Peers
from ..places import Places
from .labels import labels, shown
from .saving import new_file
from .transfer import CHUNK, HASHES, Transfer
from .values import Attached, File, FileName, FileStatus, Space

STREAM = "kith.files"
DEFAULT_QUOTA = 16 << 30
# Up to this size, a direct contact's file is fetched unasked: a photo, or ten minutes of speech.
AUTO_BYTES = 8 << 20
# Such files may fill only this part of the quota, which leaves room for those asked for.
_AUTO_SHARE = 4
# A file takes at least a block of the disk, and a task while it is fetched.
_LEAST_COST = 64 << 10
_UNSENT_SECONDS = 7 * 24 * 3600
# How long a reader waits for some peer that has the file.
WAIT_SECONDS = 10.0
_NEWS_STRIDE = 256
_ID = re.compile("[0-9a-f]{8,64}")

Source = str | os.PathLike[str] | bytes | AsyncIterable[bytes]
MayHave = Callable[[Peer, set[bytes]], bool]


class Quotas(Projection):
    """Each device has its own."""

    name = "quotas"
    stream = STREAM
    kinds = (Kind.SELF,)

    def apply(self, event: Event, view: View) -> None:
        view.put(b"q" + event.log, u64(event.body["bytes"]))


class Files(Service):
    part = "files"

    def __init__(
        self,
        store: Store,
        contacts: Contacts,
        places: Places,
        access: Access,
        peers: Peers,
    ) -> None:
        self._store, self._blobs, self._contacts, self._places = (
            store,
            store.blobs,
            contacts,
            places,
        )
        self._access, self._replicator = access, peers
        self._transfers: dict[bytes, Transfer] = {}
        self._unstarted: list[Transfer] = []
        self._added = Signal()
        self._ways: list[tuple[Replicator, MayHave]] = []
        self.served, self._serving = 0, ThreadQueue()
        # Adding, beginning and dropping each look at what is held, and then wait for the disk.
        self._changing = trio.Lock()
        self._blobs.on_damage = self._start
        store.engine.projections.append(Quotas())
        store.react(self._follow_messages, "")
        self.serve_on(self._replicator, self._may_have)
        # Fires when a file has been attached, erased or fetched.
        self.changed, self.changes = Signal(), 0

    @multiport
    def on_sought(self) -> None:
        """Called when no connected peer has a file, so that others may be dialled."""

    def _seek(self) -> None:
        self.on_sought()

    def _note_change(self) -> None:
        self.changes += 1
        self.changed.fire()

    def serve_on(self, replicator: Replicator, may_have: MayHave) -> None:
        """Give files to these peers and fetch from them, as far as they may have the channels."""
        self._ways.append((replicator, may_have))
        replicator.answerers |= {
            HASHES: partial(self._serve, may_have, is_chunk=False),
            CHUNK: partial(self._serve, may_have, is_chunk=True),
        }

    @background_task()
    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        self._blobs.restore_headers(self._attached)
        # Damage may hide the message that a file was sent with.
        is_sound = not self._store.logs.damage
        for id, blob in list(self._blobs.held.items()):
            if not blob.is_whole:
                self._start(blob)
            elif is_sound and blob.is_own and _age(blob) > _UNSENT_SECONDS and not self._events(id):
                await self._forget(id)
        async with trio.open_nursery() as nursery:
            for replicator, _ in self._ways:
                nursery.start_soon(self._follow_connections, replicator)
            task_status.started()
            while True:
                await self._added.until(lambda: self._unstarted)
                nursery.start_soon(self._transfer, self._unstarted.pop())

    async def _follow_connections(self, replicator: Replicator) -> None:
        while True:
            await replicator.connections.wait()
            self.hurry()

    def hurry(self) -> None:
        """Ask again now for all that is waited for."""
        for transfer in self._transfers.values():
            transfer.hurry()

    @property
    def idle(self) -> bool:
        return all(transfer.is_waiting for transfer in self._transfers.values())

    @property
    def fetching(self) -> int:
        """The bytes that have come of files that are not yet whole."""
        return sum(transfer.received for transfer in self._transfers.values())

    def _start(self, blob: Blob) -> None:
        if (id := blob.attachment.id) not in self._transfers:
            self._transfers[id] = Transfer(blob, partial(self._sources, id), self._seek)
            self._unstarted.append(self._transfers[id])
            self._added.fire()

    async def _transfer(self, transfer: Transfer) -> None:
        with transfer.scope:
            await persisting(transfer.run)
        del self._transfers[transfer.blob.attachment.id]
        transfer.progressed.fire()
        self._note_change()

    def _events(self, id: bytes) -> Sequence[Event]:
        with self._store.read() as snapshot:
            return [*snapshot.timeline.attaching(id), *self._store.void.attaching(snapshot, id)]

    def _attached(self, id: bytes) -> Attachment | None:
        listed = (each for event in self._events(id) for each in event.attachments)
        return next((each for each in listed if each.id == id), None)

    def sought(self) -> set[bytes]:
        """The channels of the files that no connected peer had."""
        ids = [id for id, transfer in self._transfers.items() if transfer.has_waited]
        return {event.channel for id in ids for event in self._events(id)}

    def _may_have(self, peer: Peer, channels: set[bytes]) -> bool:
        owner = Credential.of(peer).owner
        is_member = any(self._places.has_member(channel, owner) for channel in channels)
        return is_member and not self._access.is_revoked(peer)

    def _sources(self, id: bytes) -> list[Questions]:
        channels = {event.channel for event in self._events(id)}
        return [
            each
            for replicator, may_have in self._ways
            for each in replicator.questions
            if may_have(each.peer, channels)
        ]

    async def _serve(
        self, may_have: MayHave, peer: Peer, body: bytes, *, is_chunk: bool
    ) -> bytes | None:
        id, number = cbor.array(cbor.decode(body), 2)
        blob = self._blobs.held.get(cbor.blob(id, 32))
        if not blob or not blob.is_whole:
            return None
        # A thief may have attached a file in order to be sent it.
        revoked = self._contacts.people.revoked
        events = (
            e for e in self._events(id) if type(e) is Event or (e.author, e.log) not in revoked
        )
        if not may_have(peer, {event.channel for event in events}):
            return None
        number = cbor.uint(number, blob.chunks if is_chunk else blob.pages)
        try:
            piece = await self._serving.run(partial(blob.sealed if is_chunk else blob.page, number))
        except Damaged:
            self._blobs.report(blob)
            return None
        self.served += len(piece)
        return piece

    async def _follow_messages(self, _: object) -> None:
        """Fetch the small files that have been attached, and delete those that were erased."""
        while True:
            with self._store.read() as snapshot:
                news = list(islice(snapshot.timeline.file_news.scan(), _NEWS_STRIDE))
            if not news:
                return
            self._note_change()
            trust = self._contacts.people.trust
            for key, what in news:
                events = self._events(id := key[:32])
                if not events and what == ERASED:
                    await self._forget(id)
                elif any(trust(event.author) is Trust.DIRECT for event in events):
                    attachment = _among(events, id)
                    if attachment.size <= AUTO_BYTES:
                        with suppress(TooLarge):
                            await self._want(attachment, _AUTO_SHARE)
            await self._store.engine.edit(partial(_forget_news, [key for key, _ in news]))

    async def _want(self, attachment: Attachment, share: int = 1) -> None:
        async with self._changing:
            if attachment.id not in self._blobs.held:
                space = self.space()
                if space.used + _cost(attachment) > space.quota // share:
                    raise TooLarge(
                        f"that file would take fetched files past their quota of {space.quota:,} "
                        "bytes: see `kith file quota`, or `kith file drop` some"
                    )
                blob = await trio.to_thread.run_sync(self._blobs.begin, attachment)
                self._blobs.held[attachment.id] = blob
                self._start(blob)

    async def _forget(self, id: bytes) -> None:
        async with self._changing:
            await self._stop(id)
            if blob := self._blobs.held.pop(id, None):
                with reporting(blob.path):
                    blob.path.unlink(missing_ok=True)

    async def _stop(self, id: bytes) -> None:
        if transfer := self._transfers.get(id):
            transfer.scope.cancel()
            await transfer.progressed.until(lambda: id not in self._transfers)

    def _find(self, file: FileName) -> Attachment:
        """By its id, or the first eight or more digits of that."""
        digits = (file if isinstance(file, str) else file.id).strip().lower()
        found: dict[bytes, Attachment] = {}
        if _ID.fullmatch(digits):
            start, held = bytes.fromhex(digits[: len(digits) // 2 * 2]), self._blobs.held
            listed = [each for event in self._events(start) for each in event.attachments]
            ids = [start] if len(start) == 32 else held
            listed += [held[id].attachment for id in ids if id in held and id.startswith(start)]
            found = {each.id: each for each in listed if each.id.hex().startswith(digits)}
        if len(found) > 1:
            raise Invalid(f"several files' ids begin with {digits}: give more of it")
        if not found:
            raise NotFound(f"no file has the id {digits[:70]!r}: see `kith file list`")
        return found.popitem()[1]

    async def add(
        self, source: Source, *, name: str | None = None, type: str | None = None
    ) -> File:
        """Keep a copy of a file, given as a path or as bytes, so that it can be attached."""
        if isinstance(source, str | os.PathLike):
            name, source = name or Path(source).name, _chunks_of(Path(source))
        name, type = labels(name or "file", type)
        with reporting(self._blobs.directory):
            spool = tempfile.TemporaryFile(dir=self._store.directory)  # noqa: SIM115
        with spool:
            if isinstance(source, bytes):
                await self._spool(spool, source)
            else:
                async for piece in source:
                    await self._spool(spool, piece)
            held = self._blobs.held
            blob = await trio.to_thread.run_sync(self._blobs.add, spool, name, type)
        old = held.get(id := blob.attachment.id)
        if old and not old.is_whole:
            await self._forget(id)
        held[id] = blob
        return shown(blob.attachment)

    async def _spool(self, spool: IO[bytes], piece: bytes) -> None:
        check_size(spool.tell() + len(piece))
        with reporting(self._blobs.directory):
            await trio.to_thread.run_sync(spool.write, piece)

    def attachments(self, files: Sequence[FileName]) -> Sequence[Attachment]:
        """What a message needs to say of them."""
        if isinstance(files, str):
            raise Invalid("give the attachments as a list")
        listed: list[Attachment] = []
        for file in files:
            attachment, given = (
                self._find(file),
                Attached(id=file) if isinstance(file, str) else file,
            )
            if self._status(attachment).state != "held":
                raise Conflict("that file is not all here, so it cannot be passed on: get it first")
            name, type = labels(given.name or attachment.name, given.type or attachment.type)
            listed.append(attachment._replace(name=name, type=type))
        return listed

    def get(self, file: FileName) -> FileStatus:
        return self._status(self._find(file))

    def _status(self, attachment: Attachment) -> FileStatus:
        blob, transfer = self._blobs.held.get(attachment.id), self._transfers.get(attachment.id)
        if blob and blob.is_whole:
            state, received = "held", attachment.size
        elif transfer:
            state, received = "waiting" if transfer.is_waiting else "fetching", transfer.received
        else:
            state, received = "absent", 0
        failure = (transfer and transfer.error) or (blob and blob.is_damaged and blob.error())
        error = str(failure) if failure else None
        return FileStatus(**dict(shown(attachment)), state=state, received=received, error=error)

    async def fetch(self, file: FileName) -> FileStatus:
        """Ask for a file. It comes whenever a peer who has it is connected, across restarts."""
        await self._want(attachment := self._find(file))
        if transfer := self._transfers.get(attachment.id):
            transfer.hurry()
        return self._status(attachment)

    async def read(
        self, file: FileName, start: int = 0, end: int | None = None, *, wait: float = WAIT_SECONDS
    ) -> AsyncIterator[bytes]:
        """The bytes from `start` up to `end`, which are fetched first if they are not here."""
        attachment = self._find(file)
        end = attachment.size if end is None else min(end, attachment.size)
        if start < 0:
            raise Invalid("a file is read from 0 or later")
        await self.fetch(file)
        for index in range(start // CHUNK_BYTES, -(-end // CHUNK_BYTES) if start < end else 0):
            chunk, offset = await self._chunk(attachment.id, index, wait), index * CHUNK_BYTES
            yield chunk[max(0, start - offset) : end - offset]

    async def _chunk(self, id: bytes, index: int, wait: float) -> bytes:
        blob = await self._having(id, index, wait)
        try:
            return await trio.to_thread.run_sync(blob.plain, index)
        except Damaged:
            self._blobs.report(blob)
        return await trio.to_thread.run_sync((await self._having(id, index, wait)).plain, index)

    async def _having(self, id: bytes, index: int, wait: float) -> Blob:
        deadline = trio.current_time() + wait
        # After the last chunk, also until the file counts as held.
        while (transfer := self._transfers.get(id)) and (
            transfer.is_full or not transfer.has(index)
        ):
            if transfer.is_waiting and (transfer.error or trio.current_time() >= deadline):
                if transfer.blob.is_damaged and not transfer.error:
                    raise transfer.blob.error()
                raise transfer.error or Unavailable(
                    "no peer who has that file is in reach: it comes when one is and this node runs"
                )
            transfer.prefer(index)
            with trio.move_on_at(deadline if transfer.is_waiting else math.inf):
                await transfer.progressed.wait()
        if id not in self._blobs.held:
            raise NotFound("that file has just been erased or dropped")
        return self._blobs.held[id]

    async def save(self, file: FileName, where: str | os.PathLike[str] = ".") -> Path:
        """Write a file to a new path, or into a folder under a safe name that is not taken."""
        name = file.name if isinstance(file, File) else self._find(file).name
        with ExitStack() as stack:
            saving = stack.enter_context(new_file(where, name))
            async for piece in self.read(file):
                await trio.to_thread.run_sync(saving.file.write, piece)
            await trio.to_thread.run_sync(stack.close)
        return saving.path

    async def drop(self, file: FileName) -> FileStatus:
        """Delete the copy here, or stop fetching it. Its message stays."""
        blob = self._blobs.held.get(id := (attachment := self._find(file)).id)
        # A backup may have the only sound copy of one that is dropped for its damage.
        is_unwanted = not (blob and blob.is_damaged)
        await self._forget(id)
        if is_unwanted:
            with suppress(StoreFailed):  # dropping is how a full disk gets room
                await self._store.engine.edit(lambda now: now.records(DROPPED).put(id, b""))
        return self._status(attachment)

    def space(self) -> Space:
        with self._store.read() as snapshot:
            view, own = snapshot.view(Quotas, Channel.own(self._store.me).id), self._store.logs.own
            rows = (view.get(b"q" + log) for log in (own, *self._store.former))
            row = next(filter(None, rows), None)
        used = sum(_cost(blob.attachment) for blob in self._blobs.held.values() if not blob.is_own)
        return Space(quota=int.from_bytes(row) if row else DEFAULT_QUOTA, used=used)

    async def set_quota(self, quota: int) -> Space:
        """For this device. Lowering it deletes nothing."""
        if not 0 <= quota < 1 << 62:
            raise Invalid("a quota is a number of bytes, from 0")
        await self._store.write(
            Post(Channel.own(self._store.me), STREAM, "quota", {"bytes": quota})
        )
        return self.space()

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[FileStatus]:
        """Those that are attached to any message or are held here, by id."""
        with self._store.read() as snapshot:
            ids = sorted({*snapshot.timeline.files(), *self._blobs.held})
        page = page_of(ids, bytes.hex, after, limit)
        return Page(items=[self.get(id.hex()) for id in page.items], next=page.next)


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"a file is at most {MAX_FILE_BYTES:,} bytes: split it")


async def _chunks_of(path: Path) -> AsyncIterator[bytes]:
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        while piece := await trio.to_thread.run_sync(file.read, 4 * CHUNK_BYTES):
            yield piece


def _among(events: Sequence[Event], id: bytes) -> Attachment:
    return next(each for event in events for each in event.attachments if each.id == id)


def _cost(attachment: Attachment) -> int:
    return max(_LEAST_COST, attachment.size)


def _age(blob: Blob) -> float:
    return time.time() - blob.path.stat().st_mtime


def _forget_news(keys: Sequence[bytes], snapshot: Snapshot) -> None:
    for key in keys:
        snapshot.timeline.file_news.delete(key)

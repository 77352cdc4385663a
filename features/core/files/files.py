"""Adding, reading, saving and dropping files."""

import math
import os
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import trio

from ....base.errors import Conflict, Invalid, NotFound, StoreFailed, Unavailable
from ....base.files import reporting
from ....store import Channel
from ....store.blobs import CHUNK_BYTES, Blob
from ....store.channels.attachments import Attachment
from ....store.contents import DROPPED
from ....store.log import Damaged
from ...contract import AGENT, OWNER, find_by_prefix, operation, reference_to
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from .downloads import Downloads
from .labels import check_size, labels, shown
from .quota import QUOTAS, Quota, space_in
from .saving import new_file
from .values import WAIT_SECONDS, Attached, File, FileInPath, FileName, FileStatus, Space

Source = str | os.PathLike[str] | bytes | AsyncIterable[bytes]


class Files(Downloads):
    """Files that are attached to messages, and the space that they take on this device."""

    part = "files"

    def _find(self, file: FileName) -> Attachment:
        """By its id, or the first eight or more digits of that."""
        typed, held = reference_to(file), self._blobs.held

        def starting(start: bytes) -> Iterable[Attachment]:
            listed = [each for event in self._events(start) for each in event.attachments]
            ids = [start] if len(start) == 32 else held
            listed += [held[id].attachment for id in ids if id in held and id.startswith(start)]
            return {each.id: each for each in listed}.values()

        several = "several files' ids begin with {digits}: give more of it"
        if found := find_by_prefix(typed, starting, lambda each: each.id, several):
            return found
        raise NotFound(f"no file has the id {typed.strip().lower()[:70]!r}: see `kith file list`")

    @operation()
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
        """What a message needs to say of these files, which must be held here."""
        if isinstance(files, str):
            raise Invalid("give the attachments as a list")
        listed: list[Attachment] = []
        for file in files:
            attachment = self._find(file)
            given = Attached(id=file) if isinstance(file, str) else file
            if self._status(attachment).state != "held":
                raise Conflict("that file is not all here, so it cannot be passed on: get it first")
            name, type = labels(given.name or attachment.name, given.type or attachment.type)
            listed.append(attachment._replace(name=name, type=type))
        return listed

    @operation("GET /files/{file}", OWNER | AGENT, id="get_file")
    def get(self, file: FileInPath) -> FileStatus:
        """Get a file by its id, with how much of it is here."""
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

    @operation("POST /files/{file}/fetch", OWNER, id="fetch_file")
    async def fetch(self, file: FileInPath) -> FileStatus:
        """Ask for a file. It comes whenever a peer who has it is connected, across restarts."""
        await self._want(attachment := self._find(file))
        if transfer := self._transfers.get(attachment.id):
            transfer.hurry()
        return self._status(attachment)

    @operation()
    async def read(
        self, file: FileName, start: int = 0, end: int | None = None, *, wait: float = WAIT_SECONDS
    ) -> AsyncIterator[bytes]:
        """Read a file's bytes from `start` up to `end`, fetching those that are not here."""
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

    @operation()
    async def save(self, file: FileName, where: str | os.PathLike[str] = ".") -> Path:
        """Write a file to a new path, or into a folder under a safe name that is not taken."""
        name = file.name if isinstance(file, File) else self._find(file).name
        with ExitStack() as stack:
            saving = stack.enter_context(new_file(where, name))
            async for piece in self.read(file):
                await trio.to_thread.run_sync(saving.file.write, piece)
            await trio.to_thread.run_sync(stack.close)
        return saving.path

    @operation("DELETE /files/{file}", OWNER, id="drop_file")
    async def drop(self, file: FileInPath) -> FileStatus:
        """Delete the copy of a file here, or stop fetching it. Its message stays."""
        blob = self._blobs.held.get(id := (attachment := self._find(file)).id)
        # A backup may have the only sound copy of one that is dropped for its damage.
        is_unwanted = not (blob and blob.is_damaged)
        await self._forget(id)
        if is_unwanted:
            with suppress(StoreFailed):  # dropping is how a full disk gets room
                await self._store.engine.edit(lambda now: now.records(DROPPED).put(id, b""))
        return self._status(attachment)

    @operation("GET /space", OWNER, id="get_space")
    def space(self) -> Space:
        """Get this device's quota for fetched files, and how much of it they take."""
        return space_in(self._store)

    @operation("PUT /space", OWNER, id="set_quota", body="NewQuota")
    async def set_quota(self, quota: int) -> Space:
        """Set this device's quota for fetched files, in bytes. Lowering it deletes nothing."""
        if not 0 <= quota < 1 << 62:
            raise Invalid("a quota is a number of bytes, from 0")
        await self._store.write(QUOTAS.post(Channel.own(self._store.me), Quota(bytes=quota)))
        return self.space()

    @operation("GET /files", OWNER)
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[FileStatus]:
        """List the files that are attached to any message or are held here, by id."""
        with self._store.read() as snapshot:
            ids = sorted({*snapshot.timeline.files(), *self._blobs.held})
        page = page_of(ids, bytes.hex, after, limit)
        return Page(items=[self.get(id.hex()) for id in page.items], next=page.next)


async def _chunks_of(path: Path) -> AsyncIterator[bytes]:
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        while piece := await trio.to_thread.run_sync(file.read, 4 * CHUNK_BYTES):
            yield piece

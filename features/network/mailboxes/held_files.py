"""The files that a mailbox holds: encrypted chunks and their hashes, just as they travel."""

import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import trio

from ....base import cbor
from ....base.files import reporting
from ....base.tasks import ThreadQueue, background
from ....store import Run
from ....store.blobs import DAMAGED, PARTIAL, Blob
from ....store.channels.attachments import MAX_FILE_BYTES, Attachment
from ....store.log import Damaged
from ....sync import Peer, Questions, Replicator
from ...core.files import CHUNK, HASHES, Transfer
from .ledger import HeldFile
from .orders import FILE_SECONDS, GOT, MAX_NAMED, OFFER
from .registry import Registry
from .server_policy import Accounts

_ROW_COST = 4 << 10
# Each takes up to 3 MiB of memory.
_MAX_PULLS = 16
_STALL_SECONDS = 60


class _Keyless(Attachment):
    """An attachment with its id in the key's place, since only the key could give that id."""

    __slots__ = ()

    @property
    def id(self) -> bytes:
        return self.key


class HeldFiles:
    """Fetches the files that devices offer, serves them, and deletes them once delivered."""

    def __init__(
        self, directory: Path, registry: Registry, accounts: Accounts, replicator: Replicator
    ) -> None:
        self._directory, self._registry, self._accounts = directory, registry, accounts
        self._rows, self._replicator = registry.ledger.parcels, replicator
        self.due = set(self._rows)
        self._names: dict[bytes, set[bytes]] = defaultdict(set)  # by a file's id
        self._got: dict[bytes, set[bytes]] = defaultdict(set)  # the devices, by name
        self._pulling: dict[bytes, bytes] = {}  # the name, by device
        self._pulls, self._serving = trio.Semaphore(_MAX_PULLS), ThreadQueue()
        for name, file in self._rows.items():
            self._names[file.id].add(name)
            self._charge(name)
        self.answerers = {
            OFFER: self._offered,
            GOT: self._told,
            HASHES: partial(self._serve, is_chunk=False),
            CHUNK: partial(self._serve, is_chunk=True),
        }

    def _blob(self, name: bytes) -> Blob:
        file, whole = self._rows[name], self._directory / name.hex()
        held = (path for path in (whole, whole.with_suffix(DAMAGED)) if path.exists())
        path = next(held, whole.with_suffix(PARTIAL))
        return Blob(path, _Keyless(file.id, file.root, file.size, "", ""), False)

    def _charge(self, name: bytes) -> None:
        file = self._rows[name]
        cost = _ROW_COST + (0 if file.is_freed else file.size)
        self._accounts.charge(name, self._registry.rules(_run_of(file)), cost)

    def review(self, logs: set[bytes]) -> None:
        """The rules of these logs may have changed."""
        for name, file in self._rows.items():
            if file.log in logs:
                self._charge(name)
                self.due.add(name)

    async def _offered(self, peer: Peer, body: bytes) -> bytes | None:
        """Answers once the file is on disk, or is needed no more."""
        id, root, size, channel = cbor.array(cbor.decode(body), 4)
        fields = cbor.blob(id, 32), cbor.blob(root, 32), cbor.uint(size, MAX_FILE_BYTES + 1)
        file = HeldFile(*fields, peer.device, cbor.blob(channel, 32), self._registry.now())
        name = hashlib.sha256(cbor.encode(file[:5])).digest()
        rules, source = self._registry.rules(_run_of(file)), self._replicator.questions_to(file.log)
        if not rules or not source or peer.device in self._pulling:
            return None
        if name not in self._rows:
            if _ROW_COST + file.size > self._accounts.left(rules):
                return None
            self._rows.put(name, file)
            self._names[file.id].add(name)
            self._charge(name)
        return b"" if await self._fetch(name) else None

    async def _fetch(self, name: bytes) -> bool:
        """Fetch a file from its sender. Returns whether it is here, or is needed no more."""
        file, blob = self._rows[name], self._blob(name)
        if file.is_freed or blob.is_whole:
            return True
        if file.log in self._pulling or not (source := self._replicator.questions_to(file.log)):
            return False
        self._pulling[file.log] = name
        try:
            await self._registry.ledger.save()
            async with self._pulls:
                await _pull(blob, source)
        finally:
            del self._pulling[file.log]
            self.due.add(name)
        return blob.is_whole

    async def _heal(self, name: bytes) -> None:
        """Fetch a damaged file again. If its sender is away, they offer it when they return."""
        if name in self._rows and (blob := self._blob(name)).is_whole:
            blob.mark_damaged()
            await self._fetch(name)

    async def scrub(self, rest: Callable[[], Awaitable[None]]) -> None:
        for name in list(self._rows):
            blob = self._blob(name) if name in self._rows else None
            if blob and blob.is_whole and not await blob.is_sound(rest):
                await self._heal(name)

    def _readable(self, peer: Peer, id: object) -> list[bytes]:
        names = sorted(self._names.get(cbor.blob(id, 32), ()), key=lambda n: self._rows[n].since)
        return [n for n in names if self._registry.may_read(peer.device, _run_of(self._rows[n]))]

    async def _told(self, peer: Peer, body: bytes) -> bytes:
        for id in cbor.array(cbor.decode(body), 0, MAX_NAMED):
            for name in self._readable(peer, id):
                self._got[name].add(peer.device)
                self.due.add(name)
        return b""

    async def _serve(self, peer: Peer, body: bytes, *, is_chunk: bool) -> bytes | None:
        id, number = cbor.array(cbor.decode(body), 2)
        for name in self._readable(peer, id):
            if (blob := self._blob(name)).is_whole:
                number = cbor.uint(number, blob.chunks if is_chunk else blob.pages)
                read = blob.sealed if is_chunk else blob.page
                try:
                    return await self._serving.run(partial(read, number))
                except Damaged:
                    return await self._heal(name)
        return None

    def sweep(self) -> None:
        """The caller saves the ledger. Files go first, so that none is left without its row."""
        for name in self.due - {*self._pulling.values()}:
            self.due.remove(name)
            if (file := self._rows.get(name)) is None:
                continue
            rules = self._registry.rules(run := _run_of(file))
            is_over = file.since + FILE_SECONDS < self._registry.now()
            if not rules or rules.is_strangers or is_over:
                self._delete(name)
                self._rows.remove([name])
                self._accounts.charge(name, None, 0)
                self._names[file.id].remove(name)
                if not self._names[file.id]:
                    del self._names[file.id]
            elif (devices := self._registry.recipients(run, rules)) and self._got[name] >= {
                *devices
            }:
                self._delete(name)
                self._rows.put(name, file._replace(is_freed=True))
                self._charge(name)

    def _delete(self, name: bytes) -> None:
        self._got.pop(name, None)
        with reporting(path := self._blob(name).path):
            path.unlink(missing_ok=True)


def _run_of(file: HeldFile) -> Run:
    """A file goes by the rules of the run that attaches it."""
    return Run(file.log, file.channel)


async def _pull(blob: Blob, source: Questions) -> None:
    """Make one attempt to fetch a file. The next goes on from the chunks that came."""
    with reporting(blob.path):
        blob.path.touch(0o600)
    transfer = Transfer(blob, lambda: [source], lambda: None)
    async with background() as nursery:

        async def run() -> None:
            await transfer.run()
            nursery.cancel_scope.cancel()

        nursery.start_soon(run)
        while not transfer.is_waiting:
            with trio.move_on_after(_STALL_SECONDS) as stall:
                await transfer.progressed.wait()
            if stall.cancelled_caught:
                break

"""Attached files, each kept as it travels: the hashes of its encrypted chunks, then those chunks.

A file that is still being fetched has holes. Which chunks it has is found by hashing them again, so
there is no record that a crash could leave wrong. One that is found damaged is fetched in the same
way, and so keeps its sound chunks. Methods block, and are meant for threads, unless they are async.
"""

import hashlib
import logging
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import trio

from ..base import cbor
from ..base.errors import Malformed, NewerFormat, StoreFailed, check_version
from ..base.files import replacing, reporting, sync_directory
from ..base.listeners import Listeners
from ..crypto import derive
from ..crypto.cipher import CHUNK_TAG, decrypt_chunk, encrypt_chunk
from .channels import Attachment
from .log import Damaged

VERSION = 1
CHUNK_BYTES = 256 << 10
_HEADER_BYTES = 2048
PARTIAL, DAMAGED = ".part", ".damaged"

logger = logging.getLogger("kithmesh.store")


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


@dataclass(eq=False)
class Blob:
    """One attached file on disk, encrypted, and whole or still being fetched."""

    path: Path
    attachment: Attachment
    is_own: bool  # it was added here, and not fetched

    @property
    def is_whole(self) -> bool:
        return not self.path.suffix

    @property
    def is_damaged(self) -> bool:
        """It was whole once."""
        return self.path.suffix == DAMAGED

    def error(self) -> Damaged:
        short = self.attachment.id.hex()[:8]
        return Damaged(
            f"the file {short} is damaged: a running node fetches it again from any peer that has "
            f"it. If none does, send the original again, or run `kith file drop {short}`"
        )

    @property
    def chunks(self) -> int:
        return -(-self.attachment.size // CHUNK_BYTES)

    @property
    def pages(self) -> int:
        """How many pieces its list of hashes travels in."""
        return -(-32 * self.chunks // CHUNK_BYTES)

    def length_of(self, index: int) -> int:
        """Of a chunk's plaintext."""
        return min(CHUNK_BYTES, self.attachment.size - index * CHUNK_BYTES)

    def header(self) -> bytes:
        fields = cbor.encode([self.attachment, self.is_own])
        return (bytes([VERSION]) + len(fields).to_bytes(2) + fields).ljust(_HEADER_BYTES, b"\0")

    def _offset(self, index: int) -> int:
        return _HEADER_BYTES + 32 * self.chunks + index * (CHUNK_BYTES + CHUNK_TAG)

    def _read(self, offset: int, length: int) -> bytes:
        with reporting(self.path), self._open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def _open(self, mode: str) -> IO[bytes]:
        try:
            return self.path.open(mode)
        except FileNotFoundError:
            # Its last chunk may have come just now.
            return self.path.with_suffix("").open(mode)

    def _write(self, offset: int, data: bytes) -> None:
        with reporting(self.path), self._open("r+b") as file:
            file.seek(offset)
            file.write(data)

    def page(self, number: int) -> bytes:
        """Raises Damaged, as do the others that give what is stored."""
        if (hashes := self.hashes()) is None:
            raise self.error()
        return hashes[number * CHUNK_BYTES :][:CHUNK_BYTES]

    def _chunk(self, index: int) -> bytes:
        return self._read(self._offset(index), self.length_of(index) + CHUNK_TAG)

    def sealed(self, index: int) -> bytes:
        if _hash(sealed := self._chunk(index)) != self._read(_HEADER_BYTES + 32 * index, 32):
            raise self.error()
        return sealed

    def plain(self, index: int) -> bytes:
        try:
            return decrypt_chunk(self.attachment.key, index, self._chunk(index))
        except Malformed:
            self.sealed(index)
            raise StoreFailed("that file was damaged by its sender: ask for it again") from None

    def pieces(self, file: IO[bytes]) -> Iterator[bytes]:
        """All of it as it is stored, from its open file."""
        file.seek(_HEADER_BYTES)
        if not self._are_its(hashes := file.read(32 * self.chunks)):
            raise self.error()
        yield self.header() + hashes
        for index in range(self.chunks):
            sealed = file.read(self.length_of(index) + CHUNK_TAG)
            if not self._fits(hashes, index, sealed):
                raise self.error()
            yield sealed

    async def is_sound(self, rest: Callable[[], Awaitable[None]]) -> bool:
        """Of a whole one. One that has been deleted meanwhile is."""
        try:
            with suppress(FileNotFoundError), self.path.open("rb") as file:
                pieces = self.pieces(file)
                while await trio.to_thread.run_sync(next, pieces, None):
                    await rest()
        except (Damaged, OSError):
            return False
        return True

    def mark_damaged(self) -> None:
        with reporting(self.path):
            self.path = self.path.replace(self.path.with_suffix(DAMAGED))

    def rehash(self) -> bytes | None:
        """The hashes of a damaged file, if only they and no chunk were wrong."""
        with suppress(Malformed):
            self.put_hashes(b"".join(_hash(self._chunk(n)) for n in range(self.chunks)))
        return self.hashes()

    def hashes(self) -> bytes | None:
        """None until they have come."""
        hashes = self._read(_HEADER_BYTES, 32 * self.chunks)
        return hashes if self._are_its(hashes) else None

    def _are_its(self, hashes: bytes) -> bool:
        return len(hashes) == 32 * self.chunks and _hash(hashes) == self.attachment.root

    def put_header(self) -> None:
        self._write(0, self.header())

    def put_hashes(self, hashes: bytes) -> None:
        if not self._are_its(hashes):
            raise Malformed("those are not the file's hashes")
        self._write(_HEADER_BYTES, hashes)

    def _fits(self, hashes: bytes, index: int, sealed: bytes) -> bool:
        is_long_enough = len(sealed) == self.length_of(index) + CHUNK_TAG
        return is_long_enough and _hash(sealed) == hashes[32 * index : 32 * index + 32]

    def put(self, hashes: bytes, index: int, sealed: bytes) -> None:
        if not self._fits(hashes, index, sealed):
            raise Malformed("a chunk is not the file's")
        self._write(self._offset(index), sealed)

    def has(self, hashes: bytes, index: int) -> bool:
        is_hole = not any(self._read(self._offset(index), CHUNK_TAG))
        return not is_hole and self._fits(hashes, index, self._chunk(index))

    def sync(self) -> None:
        with reporting(self.path), self._open("r+b") as file:
            os.fsync(file.fileno())

    def finish(self) -> None:
        self.sync()
        with reporting(self.path):
            self.path = self.path.replace(self.path.with_suffix(""))
            sync_directory(self.path.parent)


class Blobs:
    """The folder of a home's attached files."""

    def __init__(self, directory: Path, secret: bytes) -> None:
        self.directory, self._secret = directory, secret
        # Told of each whole file that turns out to be damaged.
        self.damage_listeners = Listeners[[Blob]]()
        self._headless: list[Path] = []

    @cached_property
    def held(self) -> dict[bytes, Blob]:
        """By id. Its users keep it up to date, on one thread."""
        with reporting(self.directory):
            self.directory.mkdir(mode=0o700, exist_ok=True)
            return {blob.attachment.id: blob for blob in self._scan()}

    def _scan(self) -> Iterator[Blob]:
        # A whole file last, so that it is the one kept.
        for path in sorted(self.directory.iterdir(), key=lambda path: not path.suffix):
            if path.name.startswith("."):
                path.unlink()  # an adding that was cut off
                continue
            try:
                with path.open("rb") as file:
                    header = file.read(_HEADER_BYTES)
                check_version(str(path), int.from_bytes(header[:1]), VERSION)
                length = int.from_bytes(header[1:3])
                fields, is_own = cbor.array(cbor.decode(header[3 : 3 + length]), 2)
                if (attachment := Attachment.parse(fields)).id.hex() != path.stem:
                    raise Malformed("its header is not that of its name")
                yield Blob(path, attachment, is_own is True)
            except NewerFormat:
                raise
            except (Malformed, IsADirectoryError):
                self._headless.append(path)

    def restore_headers(self, find: Callable[[bytes], Attachment | None]) -> None:
        """Write damaged headers again, from what a message says of the file with that id."""
        held = self.held
        while self._headless:
            path = self._headless.pop()
            with suppress(ValueError, StoreFailed):
                if (id := bytes.fromhex(path.stem)) not in held and (attachment := find(id)):
                    (blob := Blob(path, attachment, False)).put_header()
                    held[id] = blob
                    continue
            logger.warning("%s is damaged, and is passed over", path)

    def report(self, blob: Blob) -> None:
        """It is damaged: serve it no more, and have it fetched again."""
        if blob.is_whole and self.held.get(blob.attachment.id) is blob:
            logger.warning("%s", blob.error())
            blob.mark_damaged()
            self.damage_listeners.tell(blob)

    def known_damage(self) -> list[Blob]:
        return [blob for blob in self.held.values() if blob.is_damaged]

    async def verify(
        self, rest: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint
    ) -> list[Blob]:
        """Check every whole file against its hashes. Returns those that are damaged."""
        for blob in list(self.held.values()):
            if blob.is_whole and not await blob.is_sound(rest):
                self.report(blob)
        return self.known_damage()

    def add(self, source: IO[bytes], name: str, type: str) -> Blob:
        """The key comes from the bytes and the owner's secret, so one file added twice is one."""
        source.seek(0)
        key = derive(self._secret, "file", hashlib.file_digest(source, "sha256").digest())  # pyright: ignore[reportArgumentType]
        blob = Blob(self.directory / ".new", Attachment(key, b"", source.tell(), name, type), True)
        source.seek(0)
        hashes = bytearray()
        with reporting(self.directory), replacing(lambda: blob.path, self.directory) as file:
            file.seek(_HEADER_BYTES + 32 * blob.chunks)
            for index, chunk in enumerate(iter(partial(source.read, CHUNK_BYTES), b"")):
                file.write(sealed := encrypt_chunk(key, index, chunk))
                hashes += _hash(sealed)
            blob.attachment = blob.attachment._replace(root=_hash(bytes(hashes)))
            blob.path = self.directory / blob.attachment.id.hex()
            file.seek(0)
            file.write(blob.header() + hashes)
        return blob

    def begin(self, attachment: Attachment) -> Blob:
        """An empty place for a file, which also says that it is wanted."""
        blob = Blob(self.directory / (attachment.id.hex() + PARTIAL), attachment, False)
        with reporting(blob.path), replacing(blob.path) as file:
            file.write(blob.header())
        return blob


def root_of(key: bytes, source: IO[bytes]) -> bytes:
    """That which an attachment under this key has, if it is these bytes."""
    chunks = enumerate(iter(partial(source.read, CHUNK_BYTES), b""))
    return _hash(b"".join(_hash(encrypt_chunk(key, index, chunk)) for index, chunk in chunks))

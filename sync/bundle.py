"""Bundle files: the batches that a connection would carry, for when there is none.

A bundle holds everything shared with its recipient, so losing one or repeating one does no harm.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import IO

from ..base import cbor
from ..base.errors import Invalid, Malformed, NewerFormat, check_version
from ..crypto import Purpose, verify
from ..store.log import Batch, Logs, Run
from .frames import MAX_CREDENTIAL, MAX_FRAME
from .policy import Peer

VERSION = 1
MAGIC = b"kithmesh bundle\n"
_DAMAGED = "this bundle is damaged ({}): copy or export it again"


def write_bundle(
    logs: Logs, runs: Mapping[Run, int], credential: bytes, recipient: bytes
) -> Iterator[bytes]:
    """The file, a piece at a time, with up to so many entries of each run.

    `recipient` is a label that the reader compares with its own.
    """
    digest = hashlib.sha256()

    def sections() -> Iterator[bytes]:
        yield cbor.encode([logs.own, credential, recipient])
        for run, most in runs.items():
            yield from (batch.encode() for batch in logs.batches(run, most))
        yield b""

    start = MAGIC + bytes([VERSION])
    for section in sections():
        piece = start + len(section).to_bytes(4) + section
        digest.update(piece)
        yield piece
        start = b""
    yield logs.key.sign(Purpose.BUNDLE, digest.digest())


class Bundle:
    """A seekable file, read twice: once to `check` all of it, and only then to be stored."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)
        start = file.read(len(MAGIC) + 1)
        if start[:-1] != MAGIC:
            raise Invalid("that is not a bundle: make one with `kith export`")
        self._digest = hashlib.sha256(start)
        try:
            check_version("this bundle", start[-1], VERSION)
            device, credential, recipient = cbor.array(
                cbor.decode(self._section(2 * MAX_CREDENTIAL)), 3
            )
            self.sender = Peer(cbor.blob(device, 32), cbor.blob(credential))
            self.recipient = cbor.blob(recipient)
        except NewerFormat:
            raise
        except Malformed as error:
            raise Invalid(_DAMAGED.format(error)) from None
        self._body = file.tell()

    def _section(self, most: int = MAX_FRAME) -> bytes:
        prefix = self._file.read(4)
        length = int.from_bytes(prefix)
        section = self._file.read(min(length, most))
        if len(prefix) != 4 or len(section) != length:
            raise Malformed("it is cut short")
        self._digest.update(prefix)
        self._digest.update(section)
        return section

    def batches(self) -> Iterator[Batch]:
        self._file.seek(self._body)
        while section := self._section():
            yield Batch.decode(section)

    def ends(self) -> dict[Run, int]:
        """Where in its log the last entry of each run is."""
        return {batch.run: batch.verify().end - 1 for batch in self.batches()}

    def check(self) -> Iterator[Batch]:
        """Verify every batch and then the whole, yielding as it goes. Call once, first."""
        run, count = None, 0
        try:
            for batch in self.batches():
                batch.verify()
                anchored = batch.run == run
                if batch.span.first != (count - 1 if anchored else 0):
                    raise Malformed("its batches do not follow on")
                if batch.withholds(count if anchored else 0):
                    raise Malformed("it withholds a payload that cannot be erased")
                run, count = batch.run, batch.next
                yield batch
            verify(self.sender.device, Purpose.BUNDLE, self._digest.digest(), self._file.read(65))
        except Malformed as error:
            raise Invalid(_DAMAGED.format(error)) from None

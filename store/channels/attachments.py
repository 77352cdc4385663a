"""What an envelope says of a file. The bytes travel apart from the logs."""

import hashlib
import re
from typing import NamedTuple

from ...base import cbor
from ...base.errors import Malformed
from ...crypto import DOMAIN

MAX_ATTACHMENTS = 32
MAX_FILE_BYTES = 16 << 30
MAX_FILE_NAME = 255
# The most that one takes as CBOR.
ATTACHMENT_BYTES = 1280
MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9!#$&^_.+-]{0,19}/[a-z0-9][a-z0-9!#$&^_.+-]{0,106}")


class Attachment(NamedTuple):
    """A file as an event names it: enough to fetch it, check it and decrypt it."""

    key: bytes
    root: bytes  # the hash of its encrypted chunks' hashes
    size: int
    name: str  # the sender's word, and never a path
    type: str

    @property
    def id(self) -> bytes:
        """It covers the key, so an id alone is not enough to attach a file and be sent it."""
        named = DOMAIN + b"file\0" + self.key + self.root + self.size.to_bytes(8)
        return hashlib.sha256(named).digest()

    @classmethod
    def parse(cls, fields: object) -> "Attachment":
        key, root, size, name, type = cbor.array(fields, 5)
        if not MEDIA_TYPE.fullmatch(cbor.text(type, 128)):
            raise Malformed("a file's type is not a media type")
        return cls(
            cbor.blob(key, 32),
            cbor.blob(root, 32),
            cbor.uint(size, MAX_FILE_BYTES + 1),
            cbor.text(name, MAX_FILE_NAME),
            type,
        )

"""A file's name, size and media type."""

import mimetypes

from ....base.errors import Invalid, TooLarge
from ....store.channels.attachments import MAX_FILE_BYTES, MAX_FILE_NAME, MEDIA_TYPE, Attachment
from .values import File

# Python's own table is the same on every machine, and lacks what voice recorders write.
_TYPES = mimetypes.MimeTypes()
for _type, _suffixes in {
    "audio/ogg": (".ogg", ".oga", ".opus"),
    "audio/mp4": (".m4a",),
    "audio/flac": (".flac",),
    "audio/webm": (".weba",),
    "image/webp": (".webp",),
    "text/markdown": (".md",),
}.items():
    for _suffix in _suffixes:
        _TYPES.add_type(_type, _suffix)


def shown(attachment: Attachment) -> File:
    _, _, size, name, type = attachment
    return File(id=attachment.id.hex(), name=name, size=size, type=type)


def labels(name: str, type: str | None) -> tuple[str, str]:
    """A name and a media type that are fit to send."""
    if not 0 < len(name) <= MAX_FILE_NAME:
        raise Invalid(f"a file's name is 1 to {MAX_FILE_NAME} characters")
    guessed, encoding = _TYPES.guess_type(f"/{name}")
    type = type or (guessed if not encoding else None) or "application/octet-stream"
    if not MEDIA_TYPE.fullmatch(bare := type.partition(";")[0].strip().lower()):
        raise Invalid(f"{type[:70]!r} is not a media type, such as audio/ogg")
    return name.encode(errors="replace").decode(), bare


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"a file is at most {MAX_FILE_BYTES:,} bytes: split it")

"""Paths within a vault: composed Unicode, with forward slashes. The root is the empty one."""

import posixpath
import unicodedata
from collections.abc import Iterator

from ...base.errors import Invalid

MAX_PATH = 1024


def checked(typed: str) -> str:
    """A typed path in its normal form. It may not lead outside, or into a hidden folder."""
    parts = [
        part for part in unicodedata.normalize("NFC", typed).split("/") if part not in ("", ".")
    ]
    path = "/".join(parts)
    is_text = "\0" not in path and path.encode(errors="replace").decode() == path
    if len(path) > MAX_PATH or not is_text or any(part.startswith(".") for part in parts):
        raise Invalid(
            f"{typed[:70]!r} is no path in a vault: give one such as notes/idea.md, of at most "
            f"{MAX_PATH:,} characters, in which no name begins with a dot"
        )
    return path


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def name(path: str) -> str:
    return path.rpartition("/")[2]


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def title(path: str) -> str:
    return posixpath.splitext(name(path))[0]


def upwards(path: str) -> Iterator[str]:
    """The path itself, and then each folder that it is in."""
    while path:
        yield path
        path = parent(path)
    yield ""


def above(path: str) -> Iterator[str]:
    """Each folder that the path is in, the nearest first."""
    return upwards(parent(path))


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def moved(path: str, old: str, new: str) -> str:
    return new + path.removeprefix(old)

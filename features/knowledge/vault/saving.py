"""Writing over a note: the old bytes go to the trash, and those that nobody touched stay."""

import codecs
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from diff_match_patch import diff_match_patch

from ....base.errors import Conflict
from ....base.files import replacing
from .. import disk, notes

_TRASH = ".trash"
_BREAK = re.compile(r"(\r\n|\r|\n)")


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (Path(name).with_stem(f"{Path(name).stem} {n}").name for n in itertools.count(2))


def free_name_in_trash(root: str, name: str) -> Path:
    (trash := Path(root, _TRASH)).mkdir(exist_ok=True)
    return next(path for each in numbered(name) if not os.path.lexists(path := trash / each))


def replace(root: str, note: Path, text: str, digest: str) -> None:
    """Writes over a note, keeping its permissions, byte-order mark and line breaks. Blocking."""
    if disk.digest_of(before := note.read_bytes()) != digest:
        raise Conflict(f"{note.name!r} has changed since you read it: read it again")
    # One that cannot be decoded was never shown whole, and is refused.
    after = _with_breaks_of(old := notes.plain(before), text).encode()
    if before.startswith(codecs.BOM_UTF8) and (old[:1] == "\ufeff" or text[:1] != "\ufeff"):
        after = codecs.BOM_UTF8 + after
    if after != before:
        mode = note.stat().st_mode
        copies = [(free_name_in_trash(root, note.name), before)] if before else []
        for path, data in (*copies, (note, after)):
            with replacing(path) as file:
                file.write(data)
            path.chmod(mode)


def _with_breaks_of(old: str, new: str) -> str:
    """Editors give every line break as LF. Any other is taken as meant."""
    if "\r" not in old:
        return new
    was, now = _BREAK.split(old), _BREAK.split(new)
    breaks = was[1::2]
    if len({*breaks}) > 1 and "\r" in new:
        return new
    sources = _line_sources(was[::2], now[::2]) if len({*breaks}) > 1 else itertools.repeat(0)
    for at, source in zip(range(1, len(now), 2), sources, strict=False):
        now[at] = breaks[min(source, len(breaks) - 1)]
        if at > 1 and now[at - 2 : at + 1] == ["\r", "", "\n"]:  # or the two would read as one
            now[at] = "\r"
    return "".join(now)


def _line_sources(old: list[str], new: list[str]) -> Iterator[int]:
    """For each new line, the old one that it is, replaces or follows."""
    codes: dict[str, str] = {}
    a, b = (
        "".join(codes.setdefault(line, chr(len(codes) % 0x110000)) for line in lines)
        for lines in (old, new)
    )
    differ: Any = diff_match_patch()
    changes: list[tuple[int, str]] = differ.diff_main(a, b, False)
    at = deleted = 0
    for change, lines in changes:
        if change > 0:
            yield from (max(0, min(at - deleted + n, at - 1)) for n in range(len(lines)))
            continue
        if change == 0:
            yield from range(at, at + len(lines))
        at, deleted = at + len(lines), len(lines) if change else 0

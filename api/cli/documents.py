"""`kith room`: reading and changing its document."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from rich.text import Text

from ...base.errors import Conflict, Invalid, KithError, NotFound
from ...base.files import replacing
from ...features.contract.pages import Page
from ...features.data.documents import Doc, DocumentChange, splices
from . import editor
from .command import Follow, Kith, Limit, Mode, RoomArgument
from .inputs import STDIN, parse_json, read_body
from .outputs import check_folder
from .render import Renderer, when
from .terminal import count, one_line, safe_lines
from .waiting import flush

_SHORT_HEAD = 8
_SHOWN_VALUE = 60
_PATH_HELP = "Such as todo.0.done, or as JSON: '[\"a.b\", 0]'."

PathArgument = Annotated[str, typer.Argument(metavar="PATH", help=_PATH_HELP)]
Value = Annotated[str, typer.Argument(metavar="VALUE", help="JSON, or else text. - reads stdin.")]
AsText = Annotated[bool, typer.Option("--text", help="VALUE is text, even if it reads as JSON.")]


def _path(text: str) -> list[Any]:
    if not text.lstrip().startswith("["):
        return text.split(".") if text.strip(".") else []
    return parse_json(text, 'write a PATH as a.b or as \'["a", "b"]\'')


def _value(argument: str, as_text: bool) -> Any:
    text = read_body(argument)
    if as_text:
        return text
    if text.lstrip()[:1] in ("{", "["):
        return parse_json(text, "mend it, or give --text")
    with suppress(Invalid):
        # Python's json reads words such as NaN and Infinity, which are not JSON.
        if text.strip().lstrip("-")[:1] not in ("N", "I"):
            return parse_json(text)
    return text


def _at(value: Any, path: list[Any]) -> Any:
    for depth, part in enumerate(path, 1):
        keys = map(str, range(len(cast("list[Any]", value)))) if isinstance(value, list) else ()
        if isinstance(value, dict) and isinstance(part, str) and part in value:
            value = cast("dict[str, Any]", value)[part]
        elif str(part) in keys:
            value = cast("list[Any]", value)[int(part)]
        else:
            raise NotFound(f"there is nothing at {_dotted(path[:depth])}: see `kith room get ROOM`")
    return value


def _dotted(path: list[Any]) -> str:
    return ".".join("?" if part is None else str(part) for part in path)


def _show(kith: Kith, doc: Doc, path: list[Any]) -> None:
    value = _at(doc.value, path)
    if kith.json:
        return kith.answer(doc.model_dump() | {"value": value})
    if doc.void:
        kith.hint(f"It has edits of yours that are void, and that others lack: {doc.void:,}.")
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    if sys.stdout.isatty():
        text = safe_lines(text.replace("\r\n", "\n"))
    return print(text, end="" if text.endswith("\n") else "\n", flush=True)


def get(
    kith: Kith,
    room: RoomArgument,
    path: PathArgument = "",
    heads: Annotated[
        str | None, typer.Option("--heads", "--at", help="As it was: from `kith room history`.")
    ] = None,
    follow: Follow = False,
) -> None:
    """Print a room's document, or a part of it.

    Examples:
      kith room get trip
      kith room get trip notes > notes.md
      kith room get trip todo --at 3fa85f64
    """
    parts = _path(path)
    if follow and heads:
        raise Invalid("give either --at or --follow")
    with kith.holding(Mode.SERVE if follow else Mode.OFFLINE) as client:
        if not follow:
            at = None if heads is None else heads.replace(",", " ").split()
            return _show(kith, client.documents.get(room, heads=at), parts)
        with suppress(KeyboardInterrupt):
            for doc in client.documents.follow(room):
                with suppress(NotFound):
                    _show(kith, doc, parts)
    return None


def _check_kept(path: list[Any], ops: list[dict[str, Any]], doc: Doc) -> None:
    """Nobody can have deleted what they never saw, unless they replaced the whole text."""
    with suppress(NotFound):
        text = _at(doc.value, path)
        if isinstance(text, str) and all(op.get("text", "") in text for op in ops):
            return
    raise Conflict("someone replaced or deleted that text meanwhile, so your edit does not show")


def _patch(
    kith: Kith,
    room: str,
    ops: list[dict[str, Any]],
    heads: list[str] | None = None,
    check: Callable[[Doc], None] | None = None,
) -> None:
    with kith.holding(Mode.DIAL) as client:
        found = client.rooms.get(room)
        done = client.documents.patch(found, ops, heads=heads)
        peers = [p for p in flush(client, *found.members).peers if p.address != client.address]
        if check:
            check(client.documents.get(found))
    reached = sum(peer.synced for peer in peers)
    shared = f", and shared with {reached} of {count(len(found.members) - 1, 'other')} so far"
    kith.answer(done, f"Saved in {found.name}{shared if found.members[1:] else ''}.")


def set_(
    kith: Kith, room: RoomArgument, path: PathArgument, value: Value, text: AsText = False
) -> None:
    """Put a value in a room's document. Maps that the path lacks are made.

    Examples:
      kith room set trip plan.date "3 May"
      kith room set trip todo '["tent", "stove"]'
      kith room set trip balance -- -5
    """
    _patch(kith, room, [{"op": "put", "path": _path(path), "value": _value(value, text)}])


def append(
    kith: Kith, room: RoomArgument, path: PathArgument, value: Value, text: AsText = False
) -> None:
    """Add a value to a list, which is made if there is none.

    Examples:
      kith room append trip todo matches
    """
    _patch(kith, room, [{"op": "append", "path": _path(path), "value": _value(value, text)}])


def unset(kith: Kith, room: RoomArgument, path: PathArgument) -> None:
    """Delete a key of a map, or an item of a list.

    Examples:
      kith room unset trip todo.0
    """
    _patch(kith, room, [{"op": "delete", "path": _path(path)}])


def edit(kith: Kith, room: RoomArgument, path: PathArgument = "notes") -> None:
    """Open a text in $EDITOR, and merge the difference with whatever came meanwhile.

    Examples:
      kith room edit trip
      EDITOR="code --wait" kith room edit trip plan.route
    """
    parts = _path(path)
    # The home is not held while the editor is open, so that others' edits can come.
    with kith.holding(Mode.DIAL) as client:
        found = client.rooms.get(room)
        flush(client, *found.members)
        doc = client.documents.get(found)
        client.documents.patch(found, [])  # refuses one who is no member, before they type
    old: Any = ""
    with suppress(NotFound):
        old = _at(doc.value, parts)
    if not isinstance(old, str):
        raise Invalid(f"{_dotted(parts) or 'the document'} is not a text: use `kith room set`")
    new, file = editor.edited(old)
    try:
        if ops := splices(parts, old, new):
            _patch(kith, found.id, ops, doc.heads, partial(_check_kept, parts, ops))
        else:
            kith.answer({"heads": doc.heads}, "Nothing was changed.")
    except KithError as error:
        raise type(error)(f"{error}. Your text is kept in {file}") from None
    file.unlink()


def _lines(change: DocumentChange, names: Renderer) -> Text:
    line = Text(f"{when(change.time)} {change.head[:_SHORT_HEAD]} ", "dim")
    line.append("[void] " if change.void else "")
    said: list[str] = []
    for effect in change.effects:
        value = json.dumps(effect.value, ensure_ascii=False)
        value = value if len(value) <= _SHOWN_VALUE else f"{value[:_SHOWN_VALUE]}..."
        if effect.op == "splice":
            parts = [
                *([f"+{value}"] if effect.value else []),
                *([f"-{effect.deleted}"] if effect.deleted else []),
            ]
            value = " ".join(parts)
        said.append(
            f"{effect.op} {_dotted(effect.path)} {'' if effect.op == 'delete' else value}".rstrip()
        )
    said += [f"and {change.more:,} more"] if change.more else []
    name = Text(one_line(names.name(change.author)), "bold cyan")
    return Text.assemble(line, name, ": ", "\n    ".join(map(one_line, said)))


def history(kith: Kith, room: RoomArgument, limit: Limit = 20) -> None:
    """Show who changed what in a room's document, the newest last.

    Examples:
      kith room history trip
    """
    page = kith.client.documents.history(room, order="desc", limit=limit)
    items, names = page.items[::-1], Renderer(kith.client)
    lines = [_lines(change, names) for change in items]
    kith.answer(Page(items=items, next=page.next), *(lines or ["No changes yet."]))


def export(
    kith: Kith,
    room: RoomArgument,
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="One that ends in .json gets the value. - is stdout."),
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace a file of any kind.")] = False,
) -> None:
    """Write a room's document with its history, for any Automerge library.

    Examples:
      kith room export trip trip.automerge
      kith room export trip trip.json
    """
    if str(file) == STDIN:
        sys.stdout.buffer.write(kith.client.documents.export(room))
        return
    check_folder(file)
    if file.exists() and not (file.is_file() and (force or not file.stat().st_size)):
        raise Conflict(f"{file} exists: choose another name, or give --force")
    doc = kith.client.documents.get(room)
    if file.suffix.lower() == ".json":
        data = (json.dumps(doc.value, indent=2) + "\n").encode()
    else:
        data = kith.client.documents.export(room)
    with replacing(file) as out:
        out.write(data)
    answer = {"file": str(file), "bytes": len(data), "heads": doc.heads}
    kith.answer(answer, f"Wrote {count(len(data), 'byte')} to {file}.")

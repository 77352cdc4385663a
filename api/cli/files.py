"""`kith file`: sending, fetching and saving attachments."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from ...base.errors import Invalid, NotFound, Unavailable
from ...features.core.files import File, FileStatus, check_free
from ..client import Client
from . import messages
from .command import Kith, Mode, everything
from .inputs import STDIN, bytes_in
from .terminal import count, table
from .waiting import bars, flush

_POLL_SECONDS = 0.05
# How long `get` goes on when no peer in reach has the file.
_STALL_SECONDS = 3

Id = Annotated[
    str, typer.Argument(metavar="ID", help="A file's id or its message's, or the first 8 digits.")
]


def send(
    kith: Kith,
    to: messages.To,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    text: Annotated[str, typer.Option(help="Words to go with them.")] = "",
    reply_to: messages.ReplyTo = None,
    key: messages.Key = None,
) -> None:
    """Send files, such as photos or a voice note, to a peer or a room.

    Examples:
      kith file send alice note.ogg
      kith file send trip map.pdf tickets.pdf --text "print these"
    """
    with kith.holding(Mode.DIAL):
        messages.deliver(kith, to, "chat", {"text": text}, reply_to, key, files)


def _named(client: Client, id: str) -> File:
    with suppress(NotFound):
        if len(files := client.messages.get(id).attachments) != 1:
            raise Invalid(
                f"that message has {count(len(files), 'file')}: give an id from `kith list`"
            )
        return files[0]
    return client.files.get(id)


def _fetched(client: Client, file: FileStatus) -> FileStatus:
    file, stalled = client.files.fetch(file), None
    if file.state != "held":
        flush(client)
    with bars() as shown:
        while (file := client.files.get(file)).state != "held":
            shown.show({f"Fetching {file.name}": (file.received, file.size)})
            if stalled is None or stalled[0] != file.received:
                stalled = file.received, time.monotonic()
            if file.state != "fetching" and time.monotonic() > stalled[1] + _STALL_SECONDS:
                raise Unavailable(
                    file.error
                    or f"no peer who has that file is in reach ({file.received:,} of "
                    f"{file.size:,} bytes are here): try again when one runs, and it resumes"
                )
            time.sleep(_POLL_SECONDS)
    return file


def get(
    kith: Kith,
    id: Id,
    where: Annotated[
        str, typer.Argument(metavar="PATH", help="A new file, a folder, or - for stdout.")
    ] = ".",
) -> None:
    """Fetch a file if it is not here, and save it. Nothing is ever overwritten.

    Examples:
      kith file get 9c1e07d2
      kith file get 9c1e07d2 ~/Downloads
    """
    if where != STDIN:
        check_free(where)
    client = kith.dial()
    named = _named(client, id)
    file = _fetched(client, client.files.get(named))
    if where == STDIN:
        return sys.stdout.buffer.writelines(client.files.read(file))
    path = client.files.save(named, where)
    return kith.answer(
        file.model_dump() | {"path": str(path)}, f"Saved {path} ({decimal(file.size)})."
    )


def list_(kith: Kith) -> None:
    """List the files of every conversation, and how much of each is here.

    Examples:
      kith file list
    """
    listed = sorted(everything(kith.client.files.list), key=lambda each: each.name.casefold())

    def state(file: FileStatus) -> str:
        is_partial = file.state in ("waiting", "fetching")
        return f"{file.state}, {decimal(file.received)} here" if is_partial else file.state

    rows = [[each.id[:8], each.name, decimal(each.size), each.type, state(each)] for each in listed]
    headings = "id", "name", "size", "type", "state"
    kith.answer(listed, table(headings, rows, "No files yet."))


def drop(kith: Kith, id: Id) -> None:
    """Delete the copy here, or stop fetching it.

    Peers who have not got it yet can no longer get it from you.

    Examples:
      kith file drop 9c1e07d2
    """
    file = kith.client.files.drop(id)
    kith.answer(file, f"Dropped {file.name}.")


def quota(
    kith: Kith,
    size: Annotated[str | None, typer.Argument(metavar="SIZE", help="Such as 500M or 20G.")] = None,
) -> None:
    """Show or set how much room fetched files may take on this device.

    Examples:
      kith file quota
      kith file quota 50G
    """
    wanted = None if size is None else bytes_in(size)
    space = kith.client.files.space() if wanted is None else kith.client.files.set_quota(wanted)
    kith.answer(space, f"Fetched files take {decimal(space.used)} of {decimal(space.quota)}.")

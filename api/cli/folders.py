"""`kith vault`: sharing folders, and mirroring those of others."""

import time
from typing import Annotated

import typer

from ...features.knowledge.folders import Mirror
from ..client import Client
from .command import Kith
from .render import Renderer
from .terminal import Line, count, table
from .waiting import flush, wait_for_sync

# How long `mirror` goes on when no attachment comes any nearer.
_STALL_SECONDS = 3
_POLL_SECONDS = 0.2

Folder = Annotated[str, typer.Argument(metavar="FOLDER", help="In the vault, or / for all of it.")]
Dir = Annotated[str, typer.Argument(metavar="DIR")]
_WITH = typer.Option("--with", metavar="PEER|ROOM|self")


def share(
    kith: Kith,
    folder: Folder,
    to: Annotated[str, _WITH],
    all_files: Annotated[
        bool, typer.Option("--all-files", help="Also attachments that no shared note uses.")
    ] = False,
) -> None:
    """Replicate a folder with its notes' attachments, and keep it up to date.

    Examples:
      kith vault share trip --with bob
      kith vault share / --with self
    """
    client = kith.dial()
    made = client.shares.add(folder, to, all_files=all_files)
    name = Renderer(client).name(made.to)
    flush(client)
    lines = [
        f"Sharing {count(made.files, 'file')} with {name}. `kith vault mirror` there keeps a copy."
    ]
    if made.withheld:
        lines.append(
            f"Not sent: {count(made.withheld, 'file')} marked private, unreadable, or used by no "
            "shared note. `kith vault preview --as` lists what is."
        )
    kith.answer(made, *lines, *filter(None, [made.error]))


def unshare(kith: Kith, folder: Folder, to: Annotated[str | None, _WITH] = None) -> None:
    """Stop sharing a folder, with one or with all. Their mirrors delete its files.

    Examples:
      kith vault unshare trip --with bob
    """
    client = kith.dial()
    ended = client.shares.remove(folder, to)
    names = ", ".join(Renderer(client).name(each.to) for each in ended.items)
    flush(client)
    kith.answer(ended, f"{ended.items[0].folder or '/'} is no longer shared with {names}.")


def shares(kith: Kith) -> None:
    """List what you share, what is shared with you, and your mirrors.

    Examples:
      kith vault shares
    """
    own, offered = kith.client.shares.list().items, kith.client.mirrors.offered().items
    mirrors, name = kith.client.mirrors.list().items, Renderer(kith.client).name
    rows = [["you", name(e.to), e.files, f"{e.folder}/", e.error or ""] for e in own]
    for each in offered:
        kept = [m.path for m in mirrors if m.peer in (each.peer, each.via)]
        via = "you" if each.via == each.peer else name(each.via)
        rows.append([name(each.peer), via, each.files, ", ".join(kept) or "not mirrored", ""])
    sources = {source for each in offered for source in (each.peer, each.via)}
    rows += [[name(m.peer), "you", 0, m.path, ""] for m in mirrors if m.peer not in sources]
    found = {"shares": own, "offered": offered, "mirrors": mirrors}
    kith.answer(
        {key: [each.model_dump() for each in some] for key, some in found.items()},
        table(("from", "to", "files", "folder", ""), rows, "Nothing is shared."),
        *(line for each in mirrors for line in _problems(each)),
    )


def _problems(mirror: Mirror) -> list[Line]:
    waiting = f"{count(mirror.waiting, 'attachment')} will come when both nodes run."
    return [*mirror.problems, *[waiting] * bool(mirror.waiting)]


def _complete(client: Client, path: str) -> Mirror:
    seen, since = None, time.monotonic()
    while True:
        mirror = next(each for each in client.mirrors.list().items if each.path == path)
        if (state := (mirror, client.status().fetching)) != seen:
            seen, since = state, time.monotonic()
        if not mirror.waiting or time.monotonic() > since + _STALL_SECONDS:
            return mirror
        time.sleep(_POLL_SECONDS)


def mirror(
    kith: Kith, peer: Annotated[str, typer.Argument(metavar="PEER|ROOM|self")], folder: Dir
) -> None:
    """Keep a read-only copy of all that they share with you. It follows whenever your node syncs.

    Examples:
      kith vault mirror alice ~/From-alice
    """
    client = kith.dial()
    path = client.mirrors.add(peer, folder).path
    wait_for_sync(client)
    kept = _complete(client, path)
    kith.answer(kept, f"{kept.path} holds {count(kept.files, 'file')}.", *_problems(kept))


def unmirror(kith: Kith, folder: Dir) -> None:
    """Stop keeping a mirror up to date. Its files stay.

    Examples:
      kith vault unmirror ~/From-alice
    """
    last = kith.client.mirrors.remove(folder)
    kith.answer(last, f"{last.path} is no longer a mirror.")

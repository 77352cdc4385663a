"""Commands for bundle files, and for looking after the store."""

from functools import partial
from typing import IO, Annotated

import typer

from ...base.errors import Conflict, Invalid, Malformed, NotFound, StoreFailed
from ...crypto import from_did, to_did
from ...features.data.logs import Damaged
from ...store import Kind
from ...sync.bundle import MAGIC, Bundle
from ..client import Client
from .command import FileArgument, Kith, everything
from .outputs import Force, check_folder, start_of, write_out
from .render import Renderer, forked, label
from .terminal import count, entries, table
from .waiting import with_progress

_SHOWN_DAMAGE = 50


def export(
    kith: Kith,
    file: FileArgument,
    peer: Annotated[str, typer.Option("--for", metavar="PEER", help="Its reader.")],
    force: Force = False,
) -> None:
    """Write all that you share with a peer to a file.

    Messages in it are encrypted. An older bundle is replaced, unless it holds more.

    Examples:
      kith export /media/stick/for-bob.kith --for bob
    """
    check_folder(file)
    if file.exists() and (not file.is_file() or start_of(file, len(MAGIC)) not in (MAGIC, b"")):
        raise Conflict(f"{file} exists and is not a bundle: choose another name")
    contact = kith.client.contacts.get(peer)
    lacks = None if force else partial(_lacks, kith.client)
    size = write_out(kith.client, file, kith.client.bundles.export(contact), lacks)
    said = f"Wrote {count(size, 'byte')} to {file}. {label(contact)} reads it with `kith import`."
    kith.answer({"file": str(file), "for": contact.address, "bytes": size}, said)


def _lacks(client: Client, new: IO[bytes], old: IO[bytes]) -> str | None:
    """The new bundle may hold less, as after a removal, if this home still has the rest."""
    try:
        theirs = (older := Bundle(old)).ends()
    except (Invalid, Malformed):
        return None  # nobody could import the old one
    ours, is_for_me = Bundle(new).ends(), older.recipient == from_did(client.address)
    for run, end in theirs.items():
        # Importing may leave out a room that one is not in, or posts that one does not read.
        is_optional = is_for_me and run.channel[0] != Kind.DIRECT
        if not (is_optional or ours.get(run, -1) >= end or _holds(client, run.log, end)):
            return f"entries of log {to_did(run.log)}"
    return None


def _holds(client: Client, log: bytes, position: int) -> bool:
    try:
        page = client.logs.entries(
            to_did(log), after=str(position - 1) if position else None, limit=1
        )
    except NotFound:
        return False
    return any(entry.index == position for entry in page.items)


def import_(kith: Kith, file: FileArgument) -> None:
    """Read a file that a peer exported for you.

    The whole file is checked before anything is stored. Importing it twice does no harm.

    Examples:
      kith import /media/stick/for-bob.kith
    """
    with file.open("rb") as source:
        done = with_progress(kith.client, kith.client.bundles.import_, source)
    sender = Renderer(kith.client).name(done.address)
    kith.answer(
        done, f"Imported {entries(done.new)} from {sender}, of {done.entries:,} in the file."
    )


def logs(kith: Kith) -> None:
    """List the logs of which anything is held here.

    Examples:
      kith logs
    """
    listed, renderer = everything(kith.client.logs.list), Renderer(kith.client)
    rows = [
        [
            log.device,
            log.owner and renderer.name(log.owner),
            log.size,
            log.held,
            "forked" if log.forked else "retired" if log.retired else None,
        ]
        for log in listed
    ]
    kith.answer(listed, table(("device", "owner", "size", "held", "state"), rows, ""))


def _where(damaged: Damaged) -> str:
    index = "" if damaged.index is None else f"entry {damaged.index}, "
    return f"log {damaged.device}, {index}number {damaged.seq} of channel {damaged.channel[:12]}"


def verify(kith: Kith) -> None:
    """Check the logs against their signatures, and mend the views.

    Examples:
      kith verify
    """
    audit = with_progress(kith.client, kith.client.logs.verify)
    forks = [forked(device, kith.client.status()) for device in audit.forked]
    if audit.ok:
        return kith.answer(
            audit, f"{entries(audit.entries)} in {count(audit.logs, 'log')} verified.", *forks
        )
    places = [(_where(each), each.problem) for each in audit.damaged]
    places += [(f"file {id[:8]}", "it does not match its hashes") for id in audit.damaged_files]
    kith.answer(audit, *(": ".join(place) for place in places[:_SHOWN_DAMAGE]), *forks)
    if not places:
        raise StoreFailed(
            f"damage in {', '.join(audit.mended)} was found and mended, and nothing is lost: "
            "check the disk"
        )
    raise StoreFailed(
        f"damage in {count(len(places), 'place')}, first in {places[0][0]}: "
        "check the disk, and run `kith repair` or leave the node running to heal it"
    )


def rebuild(kith: Kith) -> None:
    """Make the views and the search index afresh from the logs.

    Examples:
      kith rebuild
    """
    done = with_progress(kith.client, kith.client.logs.rebuild)
    kith.answer(done, f"Rebuilt the views from {entries(done.entries)}.")


def compact(kith: Kith) -> None:
    """Rewrite the home's files without erased messages.

    Until then, their bytes may remain in the files' free space.

    Examples:
      kith compact
    """
    done = with_progress(kith.client, kith.client.logs.compact)
    kith.answer(done, f"Compacted {entries(done.entries)}.")

"""Commands that keep a home safe: backing it up, restoring it, and finding what is wrong."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Annotated

import trio
import typer

from ...base.errors import Conflict, Invalid, KithError, NotFound, StoreFailed
from ...crypto import backups
from ...features.network.doctor import Finding, Health, Loss, home
from ...store.contents import Contents
from .. import restoring
from ..home import Home
from .command import FileArgument, Kith, Mode
from .inputs import read_phrase
from .outputs import Force, check_folder, free_name_for_old, start_of, write_out
from .render import STANDING_BY, Renderer, holdings
from .terminal import count, dated, entries, table
from .waiting import flush, wait_for_sync, with_progress


def _check_exists(kith: Kith) -> None:
    """Any other command would make an identity there."""
    if Home(kith.home.path).is_blank:
        raise NotFound(f"there is no identity in {kith.home.path}: check --home and $KITH_HOME")


def backup(kith: Kith, file: FileArgument, force: Force = False) -> None:
    """Write the whole home to one encrypted file, also while the node runs.

    Only your recovery phrase opens it. An older backup of yours is replaced, unless it holds more.

    Examples:
      kith backup /media/stick/me.kithbackup
    """
    _check_exists(kith)
    check_folder(file)
    client = kith.client
    start = start_of(file, backups.START_BYTES) if file.is_file() else None
    if file.exists() and start != b"" and not backups.is_backup_of(start or b"", client.address):
        raise Conflict(f"{file} exists and is not a backup of yours: choose another name")
    older = _OlderBackup(file, Home(kith.home.path))
    lacks = older.compare if start and not force else None
    size = write_out(client, file, client.back_up(), lacks, lambda: older.kept_as)
    if older.kept_as:
        kith.hint(f"The older backup {older.reason}, so it is kept as {older.kept_as}.")
    kith.answer({"file": str(file), "bytes": size}, f"Wrote {count(size, 'byte')} to {file}.")
    kith.hint("Restoring it takes your recovery phrase: keep what `kith phrase` shows elsewhere.")


class _OlderBackup:
    """The file that a backup replaces. It is set aside if it may be the only copy of something."""

    def __init__(self, file: Path, home: Home) -> None:
        self._file, self._home = file, home
        self.reason = ""
        self.kept_as: Path | None = None

    def compare(self, new: IO[bytes], old: IO[bytes]) -> str | None:
        """Names something that the new one lacks, and should not."""
        key = self._home.device().nonce_key
        ours, theirs = Contents.read(new, key), Contents.read(old, key)
        if not theirs:
            self.reason = "does not say what it holds"
        elif ours and ours.gave_up_part_of(theirs):
            self.reason = "holds entries that were given up as damaged"
        self.kept_as = free_name_for_old(self._file) if self.reason else None
        return ours.lacks(theirs) if ours and theirs else None


def restore(
    kith: Kith,
    file: Annotated[str | None, typer.Argument(metavar="FILE", help="From `kith backup`.")] = None,
    card: Annotated[
        str | None, typer.Option(metavar="LINK", help="A contact's, who holds your messages.")
    ] = None,
) -> None:
    """Make this new home yours again, from a backup or from what a contact holds.

    It asks for your recovery phrase, or reads that from stdin. The home becomes a new device.

    Examples:
      kith restore /media/stick/me.kithbackup
      kith restore --card kith://card/...
    """
    if file and not card and "kith://" in file.lower():
        file, card = None, file
    if not file and not card:
        raise Invalid("name a backup, or give a contact's card with --card")
    restoring.check_blank(Home(kith.home.path))
    if file:
        backups.check_start(start_of(Path(file), backups.START_BYTES))
    with Path(file).open("rb") if file else nullcontext() as opened:
        trio.run(partial(restoring.restore, read_phrase(), kith.home.path, file=opened, card=card))
    client = kith.dial()
    status, me = wait_for_sync(client), client.identity.get()
    has = holdings(client)
    kith.answer(me, f"Restored {me.name or me.address} as a new device, with {has}.")
    if not any(peer.synced for peer in status.peers):
        kith.hint("No peer is in reach. What they hold for you comes when one is: run `kith up`.")
    if status.standing_by:
        kith.hint(STANDING_BY)
    kith.hint(
        "If the old device was lost or stolen: `kith device list`, and `kith device revoke` it."
    )
    if not file:
        kith.hint("`kith add` your other contacts' cards to get back what they hold.")


def doctor(kith: Kith) -> None:
    """Check the store, permissions and the clock, and say why a peer is not syncing.

    It fails if it finds a problem, and not for a warning.

    Examples:
      kith doctor
    """
    _check_exists(kith)
    try:
        with kith.holding(Mode.DIAL) as client:
            flush(client)
            health, renderer = with_progress(client, client.doctor.check), Renderer(client)
            names = {each.peer: renderer.name(each.peer) for each in health.findings if each.peer}
    except KithError as error:
        closed = Finding(check="store", level="problem", detail=str(error))
        path, names = kith.home.path, {}
        health = Health.of([closed, home.disk(path), home.permissions(path)])
    rows = [
        [names.get(each.peer or "", each.check), each.level, each.detail]
        for each in health.findings
    ]
    kith.answer(health, table(("check", "state", "finding"), rows, ""))
    if health.ok and not kith.attached:
        kith.hint("No node is running, so peers cannot reach you: `kith up` starts it.")
    if problems := [each for each in health.findings if each.level == "problem"]:
        raise StoreFailed(f"{problems[0].check}: {problems[0].detail}")


def repair(
    kith: Kith,
    give_up: Annotated[
        bool, typer.Option("--give-up", help="Go on without what nobody has a copy of.")
    ] = False,
) -> None:
    """Heal damaged logs now, from peers, mailboxes and what is left here.

    A running node does so by itself. With --give-up, your own damaged entries are lost and the
    rest is sent again under a new device key. Another's channel is cut at the damage, until a
    peer brings it again.

    Examples:
      kith repair
    """
    _check_exists(kith)
    client = kith.dial()
    flush(client)
    done = with_progress(client, client.doctor.repair, give_up=give_up)
    left = flush(client).damaged if done.damaged else []
    renderer = Renderer(client)
    losses = [_described(each, renderer) for each in done.losses]
    if left:
        raise StoreFailed(
            f"nobody in reach has a sound copy of {left[0]}: try again when more peers run, "
            "`kith import` a bundle of theirs, or restore a backup in a new home and run both. "
            "Failing those, run `kith repair --give-up`, or for a file `kith file drop`"
        )
    lost = f" Gave up {entries(done.lost)}." if done.lost else ""
    kith.answer(done.model_copy(update={"damaged": []}), f"Nothing is damaged now.{lost}", *losses)
    if losses:
        kith.hint(
            "What a peer still has comes back when it connects. "
            "So does what a backup has, if you restore it in a new home and run both."
        )


def _described(loss: Loss, renderer: Renderer) -> str:
    by = f" by {renderer.name(loss.author)}" if loss.author else ""
    where = "outside any conversation"
    if loss.conversation:
        where = f"in the conversation with {renderer.name(loss.conversation)}"
    after = f", written after {dated(loss.after)}" if loss.after else ""
    return f"Lost: {entries(loss.entries)}{by} {where}{after}."

"""Commands that run the node, or tell how it is doing."""

import logging
import signal
import sys
from enum import StrEnum
from typing import Annotated

import trio
import typer

from ...base.errors import Unavailable
from ...features.data.status import Status
from ...features.network.connections import PeerStatus
from ...features.network.mailboxes import Mailbox
from .. import apps
from ..remote import notice
from ..running import DEFAULT_API, open_node, open_store
from .command import AppFiles, Kith, Mode
from .render import REQUESTS_FULL, STANDING_BY, forked, short
from .terminal import Line, console, count, entries, table
from .waiting import WATCH_SECONDS, bars, wait_for_sync


def up(
    kith: Kith,
    api: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to serve HTTP.")
    ] = DEFAULT_API,
    advertise: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help="What links carry from now on; auto undoes it."),
    ] = None,
    app: AppFiles = None,
    store: Annotated[
        bool,
        typer.Option(
            "--store", help="Only the store: no chat, vault, publishing, agents or household."
        ),
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Also log each connection and why it ends.")
    ] = False,
) -> None:
    """Run the node until it is stopped.

    When it is ready, node.json in the home holds the API's URL and token.

    Examples:
      kith up
      kith up --app expenses.py
      kith up --listen 0.0.0.0:4700 --advertise home.example:4700 --api 127.0.0.1:4701
    """
    loaded = apps.load(app or ())
    if verbose:
        logging.getLogger("kithmesh.sync").setLevel(logging.INFO)

    async def run() -> None:
        advertised = () if advertise == ["auto"] else advertise
        stops = [signal.SIGINT, signal.SIGTERM]
        # Closing its window must also end what it has started, unless it runs under nohup.
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            stops.append(signal.SIGHUP)
        with trio.open_signal_receiver(*stops) as signals:
            async with (open_store if store else open_node)(
                kith.home.path,
                listen=kith.listen,
                advertise=advertised,
                api=api,
                projections=loaded.projections,
                reactors=loaded.reactors,
                tools=loaded.tools,
            ) as node:
                assert node.info
                # One that signs in is for a person, and never for a log.
                link = node.login() if console().is_terminal and not store else f"{node.info.api}/"
                web = [] if store else [f"app      {link}  (`kith open` signs in)"]
                kith.answer(
                    {"address": node.address, **node.info.model_dump(exclude={"token"})},
                    f"address  {node.address}",
                    f"peers    {', '.join(node.status().endpoints)}",
                    *web,
                    f"api      {node.info.api}  (see /docs there)",
                    f"token    in {kith.home.path / 'node.json'}",
                )
                kith.has_opened = True
                kith.welcome()
                if node.status().standing_by:
                    kith.hint(STANDING_BY)
                with bars() as shown:
                    while True:
                        with trio.move_on_after(WATCH_SECONDS if shown.visible else float("inf")):
                            await anext(signals)
                            return
                        shown.update(node.status())

    trio.run(run)


def _state(peer: PeerStatus) -> str:
    if not peer.connected:
        why = "looking for them" if peer.searching else peer.error or peer.search
        return f"offline ({why})" if why else "offline"
    if peer.to_send or peer.to_receive:
        return f"syncing: {peer.to_receive:,} to receive, {peer.to_send:,} to send"
    return "in sync"


def _mailbox(box: Mailbox) -> str:
    return f"mailbox {short(box.id)}: {box.error or box.state}"


def _report(kith: Kith, status: Status, *first: Line) -> None:
    names = {status.address: "your devices"}
    rows = [
        [
            names.get(p.address) or p.alias or short(p.address),
            p.trust,
            _state(p),
            ", ".join(p.paths),
        ]
        for p in status.peers
    ]
    warnings = {
        "Sync is paused: `kith sync resume` ends that.": status.paused,
        f"Code has crashed in {', '.join(sorted({each.feature for each in status.crashes}))}, and "
        "was started again: see the node's output.": status.crashes,
        f"{entries(status.lag)} stored and still to be read.": status.lag,
        f"{entries(status.waiting)} waiting for a key or a payload.": status.waiting,
        f"{entries(status.skipped)} unusable, and skipped.": status.skipped,
        f"{count(status.malformed, 'malformed event')} ignored.": status.malformed,
        f"Damaged, until a peer has it again: {', '.join(status.damaged[:3])}. "
        "See `kith repair`.": status.damaged,
        "This device was revoked, and can no longer write or sync.": status.revoked,
        REQUESTS_FULL: status.requests_full,
        STANDING_BY: status.standing_by,
        "Nothing of the vault leaves for now: see `kith vault status`.": status.vault_held,
        "This home was copied or restored and cannot write: see `kith doctor`.": status.retired
        and not status.revoked,
    }
    said = [line for line, applies in warnings.items() if applies]
    lines = [*said, *filter(None, [notice(kith.home.path)])] + [
        forked(device, status) for device in status.forked
    ]
    peers = table(
        ("peer", "trust", "state", "path"), rows, "No contacts yet, and nobody is connected."
    )
    value = {"running": kith.attached, **status.model_dump(mode="json")}
    kith.answer(value, *first, peers, *lines)


def status(kith: Kith) -> None:
    """Show peers and how sync with each stands.

    Examples:
      kith status
    """
    with kith.client() as client:
        found, boxes = client.status(), client.mailboxes.list().items if kith.attached else []
    where = ", ".join(found.endpoints)
    running = (
        f"The node is running, at {where}."
        if kith.attached
        else "No node is running: `kith up` starts it."
    )
    _report(kith, found, running, *map(_mailbox, boxes))


class Switch(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"


def sync(
    kith: Kith, switch: Annotated[Switch | None, typer.Argument(metavar="pause|resume")] = None
) -> None:
    """Exchange what is new with every contact in reach, then stop.

    It only dials, so their nodes or mailboxes must be running. `pause` takes a running node
    offline, and `resume` brings it back.

    Examples:
      kith sync
      kith sync pause
    """
    with kith.client(Mode.OFFLINE if switch else Mode.DIAL) as client:
        if switch and not kith.attached:
            raise Unavailable(f"no node is running, so there is nothing to {switch}: run `kith up`")
        if switch is Switch.PAUSE:
            client.network.pause()
        elif switch or not client.status().paused:
            client.network.resume()
        boxes = [] if switch else client.mailboxes.sync().items
        _report(kith, client.status() if switch else wait_for_sync(client), *map(_mailbox, boxes))


commands = {"up": up, "status": status, "sync": sync}

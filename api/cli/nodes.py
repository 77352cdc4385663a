"""`kith status` and `kith sync`: how the node stands with its peers."""

from typing import Annotated, Literal

import typer

from ...base.errors import Unavailable
from ...features.data.status import Status
from ...features.network.connections import PeerStatus
from ...features.network.mailboxes import Mailbox
from ..remote import notice
from .command import Kith, Mode
from .render import REQUESTS_FULL, STANDING_BY, forked, short
from .terminal import Line, count, entries, table
from .waiting import wait_for_sync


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
    found = kith.client.status()
    boxes = kith.client.mailboxes.list().items if kith.attached else []
    where = ", ".join(found.endpoints)
    running = (
        f"The node is running, at {where}."
        if kith.attached
        else "No node is running: `kith up` starts it."
    )
    _report(kith, found, running, *map(_mailbox, boxes))


Switch = Literal["pause", "resume"]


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
    with kith.holding(Mode.OFFLINE if switch else Mode.DIAL) as client:
        if switch and not kith.attached:
            raise Unavailable(f"no node is running, so there is nothing to {switch}: run `kith up`")
        if switch == "pause":
            client.network.pause()
        elif switch or not client.status().paused:
            client.network.resume()
        boxes = [] if switch else client.mailboxes.sync().items
        _report(kith, client.status() if switch else wait_for_sync(client), *map(_mailbox, boxes))

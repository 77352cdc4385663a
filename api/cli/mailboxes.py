"""`kith mailbox`: having mail held, and holding it for others."""

import time
from typing import Annotated

import typer
from rich.filesize import decimal

from ...features.network.mailboxes import DEFAULT_QUOTA, Mailbox
from .command import Advertise, Expires, Kith, LinkArgument, Mode, everything
from .inputs import bytes_in, read_link, seconds_in
from .render import Renderer, short
from .terminal import count, table


def serve(
    kith: Kith,
    quota: Annotated[
        str, typer.Option(metavar="SIZE", help="For each owner that the link admits.")
    ] = f"{DEFAULT_QUOTA >> 30}GiB",
    uses: Annotated[int, typer.Option(help="How many owners the link admits.")] = 1,
    expires: Expires = "7d",
    advertise: Advertise = None,
) -> None:
    """Make this node a mailbox from now on, and print a link that admits an owner.

    It runs the node if none is running. Run it again for another link.

    Examples:
      kith mailbox serve
      kith mailbox serve --uses 20 --quota 5G --advertise box.example:4700
    """
    seconds, room = seconds_in(expires), bytes_in(quota)
    with kith.holding(Mode.SERVE) as client:
        made = client.mailboxes.serve(
            quota=room, uses=uses, expires_in=seconds, advertise=advertise or ()
        )
        is_ours, kith.attached = not kith.attached, True
        kith.hand_over(made, count(uses, "owner"), "mailbox use")
        if is_ours:
            kith.welcome()
            kith.hint("Serving until stopped. From now on `kith up` serves it too.")
        while is_ours:
            time.sleep(1)
            client.status()  # raises if the node has failed


def use(kith: Kith, link: LinkArgument) -> None:
    """Have a mailbox hold your mail while you are away.

    It can read nothing, but learns who your contacts are, who is in your rooms, and when and how
    much each writes.

    Examples:
      kith mailbox use kith://mailbox/...
    """
    link = read_link(link)
    mailbox = kith.dial().mailboxes.use(link)
    if mailbox.quota:
        said = f"holds up to {decimal(mailbox.quota)} for you. Links made from now on lead to it"
    else:
        said = f"is {_state(mailbox)}. It is tried again whenever this node runs"
    kith.answer(mailbox, f"The mailbox {short(mailbox.id)} {said}.")


def _state(mailbox: Mailbox) -> str:
    return f"{mailbox.state} ({mailbox.error})" if mailbox.error else mailbox.state


def list_(kith: Kith) -> None:
    """List your mailboxes, and those of your contacts.

    Examples:
      kith mailbox list
    """
    client = kith.dial()
    client.mailboxes.sync()
    listed, name = everything(client.mailboxes.list), Renderer(client).name
    rows = [
        [
            each.id,
            ", ".join(["you"] * each.own + [*map(name, each.owners)]),
            f"{decimal(each.used or 0)} of {decimal(each.quota)}" if each.quota else "",
            _state(each),
        ]
        for each in listed
    ]
    empty = "No mailboxes yet: `kith mailbox use LINK` adopts one."
    kith.answer(listed, table(("id", "for", "used", "state"), rows, empty))


def drop(
    kith: Kith,
    mailbox: Annotated[str, typer.Argument(metavar="ID", help="Or a prefix of it.")],
) -> None:
    """Stop using a mailbox, and tell your contacts so.

    Examples:
      kith mailbox drop z6MkhaXg
    """
    kith.dial().mailboxes.sync()
    dropped = kith.client.mailboxes.drop(mailbox)
    kith.answer(dropped, f"The mailbox {short(dropped.id)} is off your roster.")


def tenants(kith: Kith) -> None:
    """List the owners whom this node's mailbox has admitted.

    Examples:
      kith mailbox tenants
    """
    listed = everything(kith.client.mailboxes.tenants)
    rows = [[t.address, f"{decimal(t.used)} of {decimal(t.quota)}", t.connected] for t in listed]
    empty = "Nobody is admitted: `kith mailbox serve` prints a link."
    kith.answer(listed, table(("owner", "used", "connected"), rows, empty))


def evict(
    kith: Kith,
    owner: Annotated[str, typer.Argument(metavar="OWNER", help="An address, or a prefix of it.")],
) -> None:
    """Delete all that this node's mailbox holds for an owner, and admit them no more.

    Examples:
      kith mailbox evict z6MkhaXg
    """
    gone = kith.client.mailboxes.evict(owner)
    kith.answer(gone, f"{short(gone.address)} is evicted, which frees {decimal(gone.used)}.")

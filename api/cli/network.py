"""Commands for how far a node reaches, and for pairing by a short code."""

from contextlib import suppress
from typing import Annotated

import typer

from ...base.errors import Forbidden, KithError, Unavailable
from ...crypto.codes import Code
from ...features.core.contacts import Contact
from ...features.network.reach import NetworkMode
from .command import WHO_LEARNS, Kith, Mode
from .render import label
from .waiting import flush_own_node

_ABOUT = {
    "direct": "direct: only addresses that you or your contacts gave are dialled.",
    "lan": "lan: contacts on the local network are found too. Others see only that a node runs.",
    "internet": f"internet: contacts are found anywhere, but {WHO_LEARNS}.",
}


def network(
    kith: Kith,
    mode: Annotated[NetworkMode | None, typer.Argument(metavar="[direct|lan|internet]")] = None,
    relay: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="An iroh relay, or `default`.")
    ] = None,
    bootstrap: Annotated[
        list[str] | None, typer.Option(metavar="HOST:PORT", help="A DHT node, or `default`.")
    ] = None,
) -> None:
    """Show or set how far this device reaches.

    `direct` contacts no third party. `lan` adds mDNS. `internet` adds relays and the DHT.

    Examples:
      kith network
      kith network internet
      kith network internet --relay https://relay.example --bootstrap dht.example:6881
    """
    relays, nodes = ([] if each == ["default"] else each for each in (relay, bootstrap))
    now = kith.client.reach.set(mode, relays=relays, bootstrap=nodes)
    lines = [_ABOUT[now.mode]]
    if now.mode == "internet" or relay or bootstrap:
        lines += [f"relays     {' '.join(now.relays)}", f"bootstrap  {' '.join(now.bootstrap)}"]
    if not (mode or relay or bootstrap):
        lines += [f"{part:<11}{how}" for part, how in (now.working | now.failing).items()]
    kith.has_offered = True
    kith.answer(now, *lines)


def pair(
    kith: Kith,
    code: Annotated[list[str] | None, typer.Argument(metavar="[CODE]")] = None,
    alias: Annotated[str | None, typer.Option(help="Your name for them, with a code.")] = None,
) -> None:
    """Become contacts by a few words read aloud.

    With no code, it prints one and waits for ten minutes. One wrong guess ends it.

    Examples:
      kith pair
      kith pair orbit-maple-dune-velvet-olive
    """
    typed = str(Code.parse(" ".join(code))) if code else None
    with kith.holding(Mode.DIAL if typed else Mode.SERVE) as client:
        contact = client.pairings.join(typed, alias) if typed else _wait(kith)
        kith.answer(contact, f"Paired with {label(contact)}.")
        flush_own_node(kith, contact.address)


def _wait(kith: Kith) -> Contact:
    pairing = made = kith.client.pairings.start()
    kith.answer(made, made.code)
    kith.hint("Read it to them. They run `kith pair` with these words. Waiting...")
    try:
        while pairing.state == "waiting" and pairing.code == made.code:
            pairing = kith.client.pairings.get(wait=20)
    except BaseException:
        with suppress(KithError):
            kith.client.pairings.cancel()
        raise
    if pairing.contact and pairing.code == made.code:
        return pairing.contact
    if pairing.state == "wrong":
        raise Forbidden("someone gave a wrong code, which ended it: run `kith pair` again")
    raise Unavailable(f"{pairing.error or 'the code has ended'}: run `kith pair` again")

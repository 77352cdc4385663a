"""Making a blank home an owner's again, from a backup or from the phrase and a contact."""

import os
import time
from contextlib import ExitStack
from typing import IO

import trio

from ..base.errors import Conflict, Invalid
from ..crypto import Link, Owner
from ..features.core.tickets import check_fresh
from ..features.network.connections import Endpoints
from ..store import backup
from . import listening
from .apps import App
from .home import Home
from .placement import note_place
from .running import own, run_node
from .staging import staging


async def restore(
    phrase: str,
    home: str | os.PathLike[str] | None = None,
    *,
    file: IO[bytes] | None = None,
    card: str | None = None,
) -> None:
    """From a backup's `file`, a contact's `card`, or both. Then open the home to sync.

    The home becomes a new device, and never appends to the log of the one that was lost. That
    one keeps its phones, vault, agents, tools and jobs until `devices.take_over`.
    """
    place, owner = Home(home), Owner.from_phrase(phrase)
    if file is None and card is None:
        raise Invalid("give a backup, or the card of a contact who holds your messages")
    if card is not None:
        link = Link.parse(card)
        if link.certificate.address == owner.address:
            raise Invalid("that is your own card: give a contact's, or use `kith device join`")
        if link.invite:
            check_fresh(link.invite, int(time.time()))
    check_blank(place)
    with ExitStack() as stack:
        await own(place, stack)
        check_blank(place)
        if file is not None:
            await _unpack(file, owner, place)
        # Once the home has its identity, the same command cannot be given again.
        with trio.CancelScope(shield=True):
            if file is None:
                place.keep_phrase(owner)
            if card is not None:
                await _add_contact(place, card)


def check_blank(home: Home) -> None:
    if not home.is_blank:
        raise Conflict(
            f"{home.path} has an identity already: restore to a new one, with --home DIR"
        )


async def _unpack(file: IO[bytes], owner: Owner, home: Home) -> None:
    with staging(home) as aside:
        device = await backup.restore(file, owner, aside.path)
        # A backup of the first release does not say where its own device listened.
        known, original = Endpoints(aside.path), device.former_keys[0].public
        known.learn({original: known.of(original) or (*listening.endpoints(aside.settings()),)})
        await known.save()
        note_place(aside, aside.install(device, owner))


async def _add_contact(home: Home, card: str) -> None:
    groups = "core", "network"  # the second notes the mailboxes that the card names
    async with run_node(home, App(), serve=False, dial=False, groups=groups) as node:
        await node.contacts.add(card)

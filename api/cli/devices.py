"""`kith device`: an owner's several devices."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import trio
import typer

from ...features.core.devices import DeviceInfo
from ..joining import join_device
from ..problems import OnlyAStore
from .codes import QrFile, check_kind, show_code
from .command import Advertise, Expires, Kith, LinkArgument, everything
from .inputs import read_link, read_phrase, seconds_in
from .render import cut_off, holdings, short, vault_held, void_so_far
from .terminal import count, entries, table
from .waiting import flush, wait_for_sync


def link(
    kith: Kith,
    owner_key: Annotated[
        bool, typer.Option("--owner-key", help="Also let it link and revoke devices.")
    ] = False,
    qr: QrFile = None,
    expires: Expires = "15m",
    advertise: Advertise = None,
) -> None:
    """Print a link, and on a terminal its QR code, for one new device.

    Whoever uses it becomes you. This node must be running when they do.

    Examples:
      kith device link
      kith device link --qr link.png
    """
    check_kind(qr)
    seconds, addresses = seconds_in(expires), advertise or ()
    made = kith.client.devices.link(owner_key=owner_key, expires_in=seconds, advertise=addresses)
    show_code(kith, made.link, qr)
    kith.hand_over(made, "one device of your own", "device join")


def join(
    kith: Kith,
    link: LinkArgument,
    name: Annotated[str | None, typer.Option(help="By default, this computer's.")] = None,
) -> None:
    """Make this new home one of your devices, and fetch everything.

    It also links again a home that was copied or restored and has no owner key.

    Examples:
      kith device join kith://device/... --name phone
    """
    trio.run(partial(join_device, read_link(link), kith.home.path, name=name))
    client = kith.dial()
    status, me = wait_for_sync(client), client.identity.get()
    has = holdings(client)
    is_whole = any(peer.synced for peer in status.peers if peer.address == me.address)
    rest = "" if is_whole else " The rest comes when both devices run: see `kith sync`."
    kith.answer(me, f"This is now a device of {me.name or me.address}, with {has}.{rest}")


def _state(device: DeviceInfo) -> str:
    if device.revoked:
        return "revoked" + (f", and {entries(device.void)} since are void" if device.void else "")
    if device.retired and not device.this:
        return "retired"
    return "this device" if device.this else "connected" if device.connected else "not connected"


def list_(kith: Kith) -> None:
    """List your devices.

    Examples:
      kith device list
    """
    listed = everything(kith.client.devices.list)
    rows = [[d.name, d.device, d.owner_key, _state(d)] for d in listed]
    kith.answer(listed, table(("name", "key", "owner key", "state"), rows, ""))
    _tell_void(kith, *listed)


def _tell_void(kith: Kith, *devices: DeviceInfo) -> None:
    for each in devices:
        if each.void_writing:
            kith.hint(cut_off(each.name or short(each.device), each.void_writing, each.device))


def revoke(
    kith: Kith,
    device: Annotated[
        str, typer.Argument(metavar="DEVICE", help="Its name, key or a prefix of that.")
    ],
    phrase: Annotated[
        bool, typer.Option("--phrase", help="Ask for the recovery phrase, or read it from stdin.")
    ] = False,
    keep_later: Annotated[
        bool,
        typer.Option("--keep-later", help="Accept what has come from it since it was revoked."),
    ] = False,
) -> None:
    """Cut a device off for every contact, and change the keys.

    What it wrote stays, as far as this device or a peer in reach has it.

    Examples:
      kith device revoke phone
      kith device revoke laptop --phrase
    """
    words = read_phrase() if phrase else None
    client = kith.dial()
    flush(client)
    before = {each.device: each.void_writing for each in everything(client.devices.list)}
    done = client.devices.revoke(device, phrase=words, keep_later=keep_later)
    peers = [peer for peer in flush(client).peers if peer.address != client.address]
    done = next(each for each in everything(client.devices.list) if each.device == done.device)
    told = f"{sum(peer.synced for peer in peers)} of {count(len(peers), 'peer')}"
    said = f"{done.name or short(done.device)} is revoked, and {told} know so far."
    kith.answer(done, said + void_so_far(before[done.device], done.void_writing))
    _tell_void(kith, done)
    if not keep_later:
        kith.hint("What it never sent stays on it alone: `kith void --json` there exports that.")
    if done.owner_key:
        kith.hint("It had the owner key. Whoever can read that can still become you.")


def take_over(
    kith: Kith,
    device: Annotated[
        str | None, typer.Argument(metavar="DEVICE", help="By default, the one that was restored.")
    ] = None,
) -> None:
    """Bring here the phones, vault, agents, tools and jobs of a device that is gone.

    A restored or copied home leaves them where they are until you do this.

    Examples:
      kith device take-over
      kith device take-over desktop
    """
    client = kith.dial()
    flush(client)
    found = [*client.devices.take_over(device)]
    flush(client)
    lacks_remote = False
    with suppress(OnlyAStore):
        lacks_remote = client.phones.list() and not client.remote.get().access
    vault = client.vault.status() if client.status().vault_held else None
    names = ", ".join(each.name or short(each.device) for each in found)
    said = f"Took over from {names}." if found else "There is nothing to take over."
    kith.answer(found, said)
    if vault:
        kith.hint(vault_held(vault.path))
    if found and not device:
        kith.hint("Whom you blocked or revoked since the backup may be back: look them over.")
    if found and lacks_remote:
        kith.hint(
            "For the phones, run `kith remote on` at the address and port that they know, and "
            "install its certificate on each. They are still paired."
        )

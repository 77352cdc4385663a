"""`kith phone`: pairing, listing and revoking phones."""

from pathlib import Path
from typing import Annotated

import typer

from ...features.contract import OWNER_ID
from .codes import QrFile, check_kind, show_code
from .command import Kith
from .terminal import dated, table


def offer(kith: Kith, link: str, qr: Path | None) -> None:
    show_code(kith, link, qr)
    kith.answer({"link": link}, link)
    kith.hint("Open it on the phone. It works once, within ten minutes.")


def pair(
    kith: Kith,
    qr: QrFile = None,
    member: Annotated[
        str | None, typer.Option("--for", metavar="NAME", help="A member who has no phone left.")
    ] = None,
) -> None:
    """Print a link, and on a terminal its QR code, for a phone of your own.

    Whoever uses it can act as you. The node must be running, after `kith remote on`.
    A link for a member works only with their recovery code, or on a phone that was theirs.

    Examples:
      kith phone pair
      kith phone pair --for bob
    """
    check_kind(qr)
    link = kith.client.phones.link() if member is None else kith.client.family.link_again(member)
    offer(kith, link, qr)


def list_(kith: Kith) -> None:
    """List your phones and your family's.

    Examples:
      kith phone list
    """
    phones = kith.client.phones.list()
    names = {each.id: each.name for each in kith.client.family.people()}
    rows = (
        (p.id[:8], p.name, names.get(p.person), dated(p.paired_at), "yes" if p.push else None)
        for p in phones
    )
    shown = table(
        ("id", "name", "of", "paired", "push"), rows, "No phones: `kith phone pair` adds one."
    )
    kith.answer({"items": [each.model_dump(mode="json") for each in phones]}, shown)


def revoke(
    kith: Kith, id: Annotated[str, typer.Argument(metavar="ID", help="Or its start.")]
) -> None:
    """End a phone's access at once.

    Examples:
      kith phone revoke 3f2a9c1b
    """
    gone = kith.client.phones.revoke(id)
    is_last = all(each.person != gone.person for each in kith.client.phones.list())
    kith.answer(gone, f"Revoked {gone.name}.")
    if is_last and gone.person != OWNER_ID:
        kith.hint(f"That was their last phone: `kith phone pair --for {gone.person}` pairs one.")

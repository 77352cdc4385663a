"""`kith family`: inviting, listing and removing the members of a household."""

from .codes import QrFile, check_kind
from .command import Kith, NameArgument
from .phones import offer
from .terminal import table


def invite(kith: Kith, name: NameArgument, qr: QrFile = None) -> None:
    """Print a link, and on a terminal its QR code, for a new member's phone.

    They get the family's chat and their own AI threads, and nothing else of yours.

    Examples:
      kith family invite bob
    """
    check_kind(qr)
    offer(kith, kith.client.family.link(name), qr)
    kith.hint(
        "Have them make a recovery code in Settings → Phones. "
        "Without one, they lose their AI threads if they lose their phones."
    )


def list_(kith: Kith) -> None:
    """List the family.

    Examples:
      kith family list
    """
    people = kith.client.family.people()
    rows = ((each.id, each.name, each.about or None) for each in people)
    kith.answer(
        {"items": [each.model_dump() for each in people]}, table(("id", "name", "about"), rows, "")
    )


def remove(kith: Kith, name: NameArgument) -> None:
    """End a member's access at once, and erase their AI threads.

    Examples:
      kith family remove bob
    """
    gone = kith.client.family.remove(name)
    kith.answer(gone, f"Removed {gone.name}.")

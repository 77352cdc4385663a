"""What the contacts feature gives."""

from enum import StrEnum
from typing import Literal

from ..pages import Value

Outcome = Literal["accepted", "used", "expired", "unknown"]


class Trust(StrEnum):
    BLOCKED = "blocked"
    PUBLIC = "public"
    REFERRED = "referred"
    DIRECT = "direct"


SELF = "self"


class Contact(Value):
    address: str
    alias: str | None
    trust: Trust
    name: str | None  # their own choice
    # Their side: `pending` until an invite is answered, `requested` while we wait in their
    # requests list, `accepted` once we are their contact.
    state: Literal["pending", "requested", "accepted"]
    # What became of the invite link that we used.
    invite: Outcome | None


PeerName = str | Contact

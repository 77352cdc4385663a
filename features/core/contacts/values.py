"""What the contacts feature gives."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from ...contract import BY_NAME, Value

Outcome = Literal["accepted", "used", "expired", "revoked", "unknown"]


class Trust(StrEnum):
    """A peer's tier, which decides what they may do here."""

    BLOCKED = "blocked"
    PUBLIC = "public"
    REFERRED = "referred"
    DIRECT = "direct"


SELF = "self"

# An override of what a tier allows.
Rule = Literal["allow", "ask", "deny"]


class Contact(Value):
    """A peer, with what the owner has decided about them."""

    address: str
    alias: str | None
    trust: Trust
    name: str | None  # their own choice
    # Their side: `pending` until an invite is answered, `requested` while we wait in their
    # requests list, `accepted` once we are their contact.
    state: Literal["pending", "requested", "accepted"]
    # What became of the invite link that we used.
    invite: Outcome | None
    introduced_by: str | None
    # By `message`, `friends`, `comment`, `search`, `call` or `call:TOOL`.
    rules: dict[str, Rule]
    # The ids of the rosters and team links that make them a contact.
    teams: list[str] = Field(default=[])


PeerName = Annotated[str | Contact, BY_NAME]

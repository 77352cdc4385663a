"""What the teams feature gives."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ...contract import Value
from ...core.contacts import Trust
from ...core.tickets import Invitation

MAX_USES = 1024
MAX_LIST_BYTES = 4 << 20
KIOSK_AT = "127.0.0.1:0"
KIOSK_INVITES = 100
KIOSK_SECONDS = 600


class NewTeamLink(Invitation):
    """An invite for many uses. Its link is shown only when it is made."""

    id: str
    uses: int


class TeamLink(Value):
    """An invite for many uses, and who has joined by it."""

    id: str
    label: str
    kiosk: bool
    state: Literal["open", "used", "expired", "revoked"]
    uses: int
    expires_at: datetime
    joined: list[str] = Field(description="Addresses")
    removed: bool = Field(description="Whether those who joined were removed")


class Team(Value):
    """The newest version of a roster that you signed or imported."""

    id: str
    name: str
    signer: str = Field(description="The owner's address")
    signer_alias: str | None = Field(description="Your name for them")
    version: int
    signed_at: datetime
    size: int
    state: Literal["member", "unlisted", "left"]


class TeamMember(Value):
    """Someone on a team's roster."""

    address: str
    name: str | None = Field(description="By the roster")
    alias: str | None
    trust: Trust


class RosterPreview(Value):
    """What importing a roster would change."""

    team: Team
    outcome: Literal["new", "updated", "unchanged", "stale"]
    added: list[str]
    removed: list[str]
    needs_signer: bool = Field(description="Whether importing it must name the signer")


class ImportedRoster(RosterPreview):
    """What importing a roster changed."""

    overruled: list[str] = Field(description="Members whom you keep at a tier below direct")


class Signed(ImportedRoster):
    """A roster that you have just signed, and what that changed."""

    roster: str = Field(description="The file to give to the members")


class KioskState(Value):
    """Where the kiosk's page is, and how many invites it has issued."""

    url: str | None = Field(description="Null while closed. Whoever has it can press the button")
    issued: int = 0
    limit: int = 0

"""A team's links, rosters and kiosk. All are the owner's alone."""

from fastapi import APIRouter
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.home.teams import (
    KIOSK_AT,
    KIOSK_INVITES,
    KIOSK_SECONDS,
    ImportedRoster,
    KioskState,
    NewTeamLink,
    RosterPreview,
    Signed,
    Team,
    TeamLink,
    TeamMember,
)
from ..access import OwnerOnAnyClient, OwnerOnThisMachine
from ..common import After, Limit, NewLink

router = APIRouter(tags=["teams"])


class TeamLinkOptions(NewLink):
    uses: int
    label: str = ""


class NewRoster(Given):
    name: str
    members: str = Field(description="The text of a CSV or JSON file")


class SignedRoster(Given):
    roster: str = Field(description="The text of a signed roster")


class RosterImport(SignedRoster):
    signer: str | None = Field(default=None, description="The address or alias that you expect")


class KioskOptions(Given):
    at: str = Field(default=KIOSK_AT, description="HOST:PORT")
    limit: int = Field(default=KIOSK_INVITES, description="Invites in all")
    expires_in: int = Field(default=KIOSK_SECONDS, description="Seconds that each lasts")


@router.post("/team-links")
async def create_team_link(node: OwnerOnThisMachine, new: TeamLinkOptions) -> NewTeamLink:
    """Make an invite for many uses. It is shown only now."""
    return await node.team_links.create(
        new.uses, label=new.label, expires_in=new.expires_in, advertise=new.advertise
    )


@router.get("/team-links")
async def list_team_links(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[TeamLink]:
    """Each with those who joined by it."""
    return node.team_links.list(after=after, limit=limit)


@router.get("/team-links/{link}")
async def get_team_link(node: OwnerOnAnyClient, link: str) -> TeamLink:
    """One link, by label or id."""
    return node.team_links.get(link)


@router.delete("/team-links/{link}")
async def revoke_team_link(node: OwnerOnThisMachine, link: str, remove: bool = False) -> TeamLink:
    """Revoke a link. With `remove`, those who are contacts only by it cease to be."""
    return await node.team_links.revoke(link, remove=remove)


@router.post("/teams/sign")
async def sign_roster(node: OwnerOnThisMachine, new: NewRoster) -> Signed:
    """Sign the next version of your roster of this name."""
    return await node.teams.sign(new.name, new.members)


@router.post("/teams/preview")
async def preview_roster(node: OwnerOnThisMachine, given: SignedRoster) -> RosterPreview:
    """Who signed a roster, and what importing it would change."""
    return await node.teams.preview(given.roster)


@router.post("/teams")
async def import_roster(node: OwnerOnThisMachine, given: RosterImport) -> ImportedRoster:
    """Make contacts of a roster's members. A stale one changes nothing."""
    return await node.teams.import_(given.roster, signer=given.signer)


@router.get("/teams")
async def list_teams(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Team]:
    """The rosters that you signed or imported."""
    return node.teams.list(after=after, limit=limit)


@router.get("/teams/{team}")
async def get_team(node: OwnerOnAnyClient, team: str) -> Team:
    """One team, by name or id."""
    return node.teams.get(team)


@router.get("/teams/{team}/members")
async def list_team_members(
    node: OwnerOnAnyClient, team: str, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[TeamMember]:
    """The other members, by address."""
    return node.teams.members(team, after=after, limit=limit)


@router.delete("/teams/{team}")
async def leave_team(node: OwnerOnThisMachine, team: str) -> Team:
    """Those who are contacts only by this roster cease to be."""
    return await node.teams.leave(team)


@router.post("/kiosk")
async def open_kiosk(node: OwnerOnThisMachine, options: KioskOptions | None = None) -> KioskState:
    """Serve the kiosk's page on a port of its own, until it is closed or the node stops."""
    return await node.kiosk.open(**dict(options or KioskOptions()))


@router.get("/kiosk")
async def get_kiosk(node: OwnerOnAnyClient) -> KioskState:
    """Where it is, and how many invites it has issued."""
    return node.kiosk.get()


@router.delete("/kiosk")
async def close_kiosk(node: OwnerOnThisMachine) -> KioskState:
    """Close it, and revoke its unused invites."""
    return await node.kiosk.close()

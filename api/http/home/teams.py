"""Making a team link, whose method has an argument that is only for the kiosk."""

from fastapi import APIRouter

from ....features.contract import Given
from ....features.core.tickets import WEEK_SECONDS, Advertise, ExpiresIn
from ....features.home.teams import NewTeamLink
from ..access import OwnerOnThisMachine

router = APIRouter(tags=["teams"])


class TeamLinkOptions(Given):
    uses: int
    label: str = ""
    expires_in: ExpiresIn = WEEK_SECONDS
    advertise: Advertise = ()


@router.post("/team-links")
async def create_team_link(node: OwnerOnThisMachine, new: TeamLinkOptions) -> NewTeamLink:
    """Make an invite for many uses. It is shown only now."""
    return await node.team_links.create(**dict(new))

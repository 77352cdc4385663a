"""Making a team link, whose method has an argument that is only for the kiosk."""

from fastapi import APIRouter

from ....features.home.teams import NewTeamLink
from ..access import OwnerOnThisMachine
from ..common import NewLink

router = APIRouter(tags=["teams"])


class TeamLinkOptions(NewLink):
    uses: int
    label: str = ""


@router.post("/team-links")
async def create_team_link(node: OwnerOnThisMachine, new: TeamLinkOptions) -> NewTeamLink:
    """Make an invite for many uses. It is shown only now."""
    return await node.team_links.create(**dict(new))

"""The methods of `Client.team_links` that are not generated."""

from collections.abc import Sequence

from ...features.core.tickets import WEEK_SECONDS
from ...features.home.teams import NewTeamLink
from ..generated.client import team_links as generated


class TeamLinks(generated.TeamLinks):
    def create(
        self,
        uses: int,
        *,
        label: str = "",
        expires_in: int = WEEK_SECONDS,
        advertise: Sequence[str] = (),
    ) -> NewTeamLink:
        new = {"uses": uses, "label": label, "expires_in": expires_in, "advertise": advertise}
        return self._call(NewTeamLink, "POST", "/team-links", new)

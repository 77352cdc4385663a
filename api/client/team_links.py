"""The methods of `Client.team_links` that are not generated."""

from collections.abc import Sequence

from ...features.contract import Page
from ...features.core.tickets import WEEK_SECONDS
from ...features.home.teams import (
    NewTeamLink,
    TeamLink,
)
from ..generated.client import team_links as generated
from .transport import segment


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

    def get(self, link: str) -> TeamLink:
        return self._call(TeamLink, "GET", f"/team-links/{segment(link)}")

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[TeamLink]:
        return self._call(Page[TeamLink], "GET", "/team-links", after=after, limit=limit)

    def revoke(self, link: str, *, remove: bool = False) -> TeamLink:
        return self._call(TeamLink, "DELETE", f"/team-links/{segment(link)}", remove=remove)

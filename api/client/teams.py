"""The methods of `Client.teams` that are not generated."""

from ...features.contract import Page
from ...features.home.teams import (
    ImportedRoster,
    RosterPreview,
    Signed,
    Team,
    TeamMember,
)
from ..generated.client import teams as generated
from .transport import segment


class Teams(generated.Teams):
    def sign(self, name: str, members: str) -> Signed:
        return self._call(Signed, "POST", "/teams/sign", {"name": name, "members": members})

    def preview(self, roster: str) -> RosterPreview:
        return self._call(RosterPreview, "POST", "/teams/preview", {"roster": roster})

    def import_(self, roster: str, *, signer: str | None = None) -> ImportedRoster:
        return self._call(ImportedRoster, "POST", "/teams", {"roster": roster, "signer": signer})

    def leave(self, team: str) -> Team:
        return self._call(Team, "DELETE", f"/teams/{segment(team)}")

    def get(self, team: str) -> Team:
        return self._call(Team, "GET", f"/teams/{segment(team)}")

    def members(
        self, team: str, *, after: str | None = None, limit: int | None = None
    ) -> Page[TeamMember]:
        path = f"/teams/{segment(team)}/members"
        return self._call(Page[TeamMember], "GET", path, after=after, limit=limit)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Team]:
        return self._call(Page[Team], "GET", "/teams", after=after, limit=limit)

"""The methods of `Client.family` that are not generated."""

import json

from ..generated.client import family as generated
from .transport import segment


class Family(generated.Family):
    def link(self, name: str, *, about: str = "") -> str:
        """Make a link that pairs a new member's first phone, within ten minutes."""
        profile = {"name": name, "about": about}
        return json.loads(self._http.request("POST", "/family/links", body=profile))["link"]

    def link_again(self, who: str) -> str:
        """Make a link for a member's new phone. It needs their recovery code or a former phone."""
        answer = self._http.request("POST", f"/family/members/{segment(who)}/links")
        return json.loads(answer)["link"]

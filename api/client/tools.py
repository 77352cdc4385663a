"""The methods of `Client.tools` that are not generated."""

from ...features.agents.tasks import Offer, OfferedTool
from ...features.contract import Page
from ..generated.client import tools as generated
from .transport import segment


class Tools(generated.Tools):
    def offer(self, name: str, offer: Offer | None = None) -> OfferedTool:
        return self._call(
            OfferedTool, "PUT", f"/tools/{segment(name)}", (offer or Offer()).model_dump()
        )

    def withdraw(self, name: str) -> OfferedTool:
        return self._call(OfferedTool, "DELETE", f"/tools/{segment(name)}")

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[OfferedTool]:
        return self._call(Page[OfferedTool], "GET", "/tools", after=after, limit=limit)

"""The methods of `Client.agents` that are not generated."""

from typing import Any

from ...features.agents.agents import AgentInfo, AgentToken
from ...features.contract import Page
from ..generated.client import agents as generated
from .transport import segment


class Agents(generated.Agents):
    def add(self, name: str, **terms: Any) -> AgentToken:
        """Contacts can read its name and `description`. Its `instructions` are private."""
        return self._call(AgentToken, "POST", "/agents", {"name": name, **terms})

    def get(self, name: str) -> AgentInfo:
        return self._call(AgentInfo, "GET", f"/agents/{segment(name)}")

    def update(self, name: str, **terms: Any) -> AgentInfo:
        return self._call(AgentInfo, "PATCH", f"/agents/{segment(name)}", terms)

    def revoke(self, name: str) -> AgentInfo:
        return self._call(AgentInfo, "DELETE", f"/agents/{segment(name)}")

    def token(self, name: str) -> AgentToken:
        return self._call(AgentToken, "GET", f"/agents/{segment(name)}/token")

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[AgentInfo]:
        return self._call(Page[AgentInfo], "GET", "/agents", after=after, limit=limit)

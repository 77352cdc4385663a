"""The methods of `Client.membership` that are not generated."""

from ...features.agents.jobs import Skill, WorkerStatus
from ..generated.client import membership as generated
from .transport import segment


class Membership(generated.Membership):
    def offer(self, name: str, skill: Skill) -> WorkerStatus:
        """Offer a tool or an agent as a skill."""
        return self._call(WorkerStatus, "PUT", f"/membership/skills/{segment(name)}", skill)

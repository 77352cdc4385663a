"""The methods of `Client.membership` that are not generated."""

from ...features.agents.jobs import (
    Joining,
    Skill,
    WorkerStatus,
)
from ..generated.client import membership as generated
from .transport import segment


class Membership(generated.Membership):
    def get(self) -> WorkerStatus:
        return self._call(WorkerStatus, "GET", "/membership")

    def join(self, terms: Joining | None = None) -> WorkerStatus:
        given = (terms or Joining()).model_dump(mode="json", exclude_unset=True)
        return self._call(WorkerStatus, "PUT", "/membership", given)

    def leave(self) -> WorkerStatus:
        return self._call(WorkerStatus, "DELETE", "/membership")

    def offer(self, name: str, skill: Skill) -> WorkerStatus:
        return self._call(
            WorkerStatus,
            "PUT",
            f"/membership/skills/{segment(name)}",
            skill.model_dump(mode="json"),
        )

    def withdraw(self, name: str) -> WorkerStatus:
        return self._call(WorkerStatus, "DELETE", f"/membership/skills/{segment(name)}")

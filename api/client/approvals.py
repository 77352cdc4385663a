"""The methods of `Client.approvals` that are not generated."""

from ...features.agents.approvals import Approval
from ...features.contract import Page
from ..generated.client import approvals as generated
from .transport import segment


class Approvals(generated.Approvals):
    def get(self, id: str) -> Approval:
        return self._call(Approval, "GET", f"/approvals/{segment(id)}")

    def approve(self, id: str, *, always: bool = False, file: str | None = None) -> Approval:
        options = {"always": always, "file": file}
        return self._call(Approval, "POST", f"/approvals/{segment(id)}/approve", options)

    def refuse(self, id: str) -> Approval:
        return self._call(Approval, "POST", f"/approvals/{segment(id)}/refuse")

    def list(
        self, *, all: bool = False, after: str | None = None, limit: int | None = None
    ) -> Page[Approval]:
        return self._call(Page[Approval], "GET", "/approvals", all=all, after=after, limit=limit)

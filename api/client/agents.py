"""Agents, and what their owner decides and audits, over HTTP."""

from datetime import datetime
from typing import Any

from ...features.agents import AgentInfo, AgentToken, Engines, Mode, NewModel
from ...features.approvals import Approval
from ...features.audit import AuditEntry, AuditProof
from ...features.contacts import PeerName
from ...features.introductions import Introduction
from ...features.pages import Page
from .transport import Part, name_of, segment


class Agents(Part):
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


class AgentEngines(Part):
    def get(self) -> Engines:
        return self._call(Engines, "GET", "/engines")

    def pause(self, paused: bool = True) -> Engines:
        return self._call(Engines, "PUT", "/engines/paused", {"paused": paused})

    def set_mode(self, mode: Mode) -> Engines:
        return self._call(Engines, "PUT", "/engines/mode", {"mode": mode})

    def set_model(self, model: NewModel) -> Engines:
        return self._call(Engines, "PUT", "/engines/model", model.model_dump())

    def use(self, name: str, *, port: int | None = None, **terms: Any) -> Engines:
        return self._call(
            Engines, "PUT", "/engines/external", {"name": name, "port": port, **terms}
        )


class Approvals(Part):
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


class Introductions(Part):
    def introduce(
        self, one: PeerName, other: PeerName, *, names: tuple[str, str] = ("", "")
    ) -> Introduction:
        body = {"peers": [name_of(one), name_of(other)], "names": names}
        return self._call(Introduction, "POST", "/introductions", body)


class AuditTrail(Part):
    def export(self, id: str) -> AuditProof:
        return self._call(AuditProof, "GET", f"/audit/{segment(id)}/proof")

    def list(
        self,
        *,
        action: str | None = None,
        peer: PeerName | None = None,
        agent: str | None = None,
        tool: str | None = None,
        since: datetime | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[AuditEntry]:
        filters = {"action": action, "peer": peer and name_of(peer), "agent": agent, "tool": tool}
        paging = {"since": since and since.isoformat(), "after": after, "limit": limit}
        return self._call(Page[AuditEntry], "GET", "/audit", **filters, **paging)

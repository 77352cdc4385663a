"""What the owner decides and can look back on: rules, introductions, approvals and the audit."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from ...features.approvals import Approval
from ...features.audit import AuditEntry, AuditProof
from ...features.contacts import Contact, Rule
from ...features.introductions import Introduction
from ...features.pages import DEFAULT_LIMIT, Given, Page
from .access import Caller, TheNode
from .common import After, Limit

router = APIRouter(tags=["oversight"])


class NewRule(Given):
    rule: Rule | None = Field(description="Null leaves it to the tier")


class NewIntroduction(Given):
    peers: tuple[str, str]
    names: tuple[str, str] = Field(default=("", ""), description="By default, their own")


class Approving(Given):
    always: bool = Field(default=False, description="Also put the peer in the agent's scope")
    file: str | None = Field(default=None, description="For a proposal to share: a file held here")


@router.put("/contacts/{address}/rules/{what}")
async def set_rule(node: TheNode, address: str, what: str, new: NewRule) -> Contact:
    """Override the tier for `message`, `friends`, `comment`, `search`, `call`, `call:TOOL`."""
    return await node.contacts.set_rule(address, what, new.rule)


@router.post("/introductions")
async def introduce(node: TheNode, new: NewIntroduction) -> Introduction:
    """Give two direct contacts each other's card. Each then has a request to answer."""
    return await node.introductions.introduce(*new.peers, names=new.names)


@router.get("/approvals")
async def list_approvals(
    node: TheNode, all: bool = False, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Approval]:
    """Those that wait, oldest first; or all, newest first."""
    return node.approvals.list(all=all, after=after, limit=limit)


@router.get("/approvals/{approval}")
async def get_approval(caller: Caller, approval: str) -> Approval:
    """An agent is told only how its own stand."""
    return caller.approvals.get(approval)


@router.post("/approvals/{approval}/approve")
async def approve(node: TheNode, approval: str, options: Approving | None = None) -> Approval:
    """What was asked for is then done."""
    return await node.approvals.approve(approval, **dict(options or Approving()))


@router.post("/approvals/{approval}/refuse")
async def refuse(node: TheNode, approval: str) -> Approval:
    """A caller is told. A message stays among the requests."""
    return await node.approvals.refuse(approval)


@router.get("/audit")
async def list_audit(
    node: TheNode,
    action: str | None = None,
    peer: str | None = None,
    agent: str | None = None,
    tool: str | None = None,
    since: datetime | None = None,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[AuditEntry]:
    """Newest first. `action` is one, or what comes before its dot."""
    filters = {"action": action, "peer": peer, "agent": agent, "tool": tool}
    return node.audit.list(**filters, since=since, after=after, limit=limit)


@router.get("/audit/{entry}/proof")
async def export_audit(node: TheNode, entry: str) -> AuditProof:
    """One entry with the proof that it is in the signed log. It opens no other."""
    return node.audit.export(entry)

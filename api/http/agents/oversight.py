"""What the owner decides and can look back on: rules, introductions, approvals and the audit."""

from fastapi import APIRouter
from pydantic import Field

from ....features.agents.approvals import Approval
from ....features.contract import DEFAULT_LIMIT, Given, Page
from ..access import OwnerOnAnyClient, OwnerOrAgent
from ..common import After, Limit

router = APIRouter(tags=["oversight"])


class Approving(Given):
    always: bool = Field(default=False, description="Also put the peer in the agent's scope")
    file: str | None = Field(default=None, description="For a proposal to share: a file held here")


@router.get("/approvals")
async def list_approvals(
    node: OwnerOnAnyClient, all: bool = False, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Approval]:
    """Those that wait, oldest first; or all, newest first."""
    return node.approvals.list(all=all, after=after, limit=limit)


@router.get("/approvals/{approval}")
async def get_approval(caller: OwnerOrAgent, approval: str) -> Approval:
    """An agent is told only how its own stand."""
    return caller.approvals.get(approval)


@router.post("/approvals/{approval}/approve")
async def approve(
    node: OwnerOnAnyClient, approval: str, options: Approving | None = None
) -> Approval:
    """What was asked for is then done."""
    return await node.approvals.approve(approval, **dict(options or Approving()))


@router.post("/approvals/{approval}/refuse")
async def refuse(node: OwnerOnAnyClient, approval: str) -> Approval:
    """A caller is told. A message stays among the requests."""
    return await node.approvals.refuse(approval)

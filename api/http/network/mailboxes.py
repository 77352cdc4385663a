"""Using mailboxes, and being one."""

from fastapi import APIRouter
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.core.tickets import Invitation
from ....features.network.mailboxes import DEFAULT_QUOTA, Mailbox, Tenant
from ..access import OwnerOnAnyClient, OwnerOnThisMachine
from ..common import After, Limit, NewLink

router = APIRouter(tags=["mailboxes"])


class Adopting(Given):
    link: str


class NewMailboxLink(NewLink):
    quota: int = Field(default=DEFAULT_QUOTA, description="Bytes, for each owner")
    uses: int = Field(default=1, description="How many owners it admits")


@router.get("/mailboxes")
async def list_mailboxes(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Mailbox]:
    """The owner's own, and those of contacts."""
    return node.mailboxes.list(after=after, limit=limit)


@router.post("/mailboxes")
async def use_mailbox(node: OwnerOnThisMachine, adopting: Adopting) -> Mailbox:
    """Adopt one by its link. It is pending until it has been reached."""
    return await node.mailboxes.use(adopting.link)


@router.post("/mailboxes/sync")
async def sync_mailboxes(node: OwnerOnThisMachine) -> Page[Mailbox]:
    """Returns when each that is in reach has given and taken all that it can."""
    return await node.mailboxes.sync()


@router.delete("/mailboxes/{mailbox}")
async def drop_mailbox(node: OwnerOnThisMachine, mailbox: str) -> Mailbox:
    """Stop using one, by its id or a prefix of that."""
    return await node.mailboxes.drop(mailbox)


@router.post("/mailbox/links")
async def serve_mailbox(
    node: OwnerOnThisMachine, options: NewMailboxLink | None = None
) -> Invitation:
    """Make this node a mailbox, and a link that admits owners to it."""
    return await node.mailboxes.serve(**dict(options or NewMailboxLink()))


@router.get("/mailbox/tenants")
async def list_tenants(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Tenant]:
    """The owners whom this node's mailbox has admitted."""
    return node.mailboxes.tenants(after=after, limit=limit)


@router.delete("/mailbox/tenants/{owner}")
async def evict_tenant(node: OwnerOnThisMachine, owner: str) -> Tenant:
    """Delete all that is held for an owner, and admit them no more."""
    return await node.mailboxes.evict(owner)

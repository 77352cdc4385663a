"""Identity, invites, contacts and presence."""

from fastapi import APIRouter
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.core.contacts import Contact, Trust
from ....features.core.identity import Me
from ....features.core.tickets import Invitation
from ..access import OwnerOnAnyClient, OwnerOrAgent
from ..common import After, Limit, NewLink

router = APIRouter(tags=["contacts"])


class NewName(Given):
    name: str


class NewContact(Given):
    link: str = Field(description="An invite, a card or an address")
    alias: str | None = None


class ContactChange(Given):
    trust: Trust | None = None
    alias: str | None = Field(default=None, description="Empty to remove it")


@router.get("/identity")
async def get_identity(caller: OwnerOrAgent) -> Me:
    """This home's address, device and card."""
    return caller.identity.get()


@router.patch("/identity")
async def rename(node: OwnerOnAnyClient, change: NewName) -> Me:
    """Set the name that anyone with the card can read."""
    return await node.identity.rename(change.name)


@router.post("/invites")
async def invite(node: OwnerOnAnyClient, options: NewLink | None = None) -> Invitation:
    """Make a single-use link that makes both sides direct contacts."""
    options = options or NewLink()
    return await node.contacts.invite(expires_in=options.expires_in, advertise=options.advertise)


@router.post("/contacts")
async def add_contact(caller: OwnerOrAgent, new: NewContact) -> Contact:
    """Make a direct contact. This works offline; `state` follows the other side's answer."""
    return await caller.contacts.add(new.link, new.alias)


@router.get("/contacts")
async def list_contacts(
    caller: OwnerOrAgent, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Contact]:
    """Contacts of every tier, by address."""
    return caller.contacts.list(after=after, limit=limit)


@router.get("/contacts/{address}")
async def get_contact(caller: OwnerOrAgent, address: str) -> Contact:
    """One peer, by alias, address or unique prefix."""
    return caller.contacts.get(address)


@router.patch("/contacts/{address}")
async def change_contact(node: OwnerOnAnyClient, address: str, change: ContactChange) -> Contact:
    """Set a tier or an alias. `direct` accepts a request and `blocked` refuses it."""
    return await node.contacts.update(address, trust=change.trust, alias=change.alias)

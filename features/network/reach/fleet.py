"""Fleets: nodes that trust each other for holding one token."""

from dataclasses import dataclass

from ....base.errors import Conflict
from ....base.tasks import uninterrupted
from ....crypto import Link, derive
from ....crypto.codes import fleet_secret, new_fleet_token
from ....store import Post, Store
from ...contract import HOST, OWNER, Service, operation, provides
from ...core.audit import AuditTrail
from ...core.contacts import (
    FLEET,
    Card,
    Contacts,
    FleetGrant,
    Grant,
    Hello,
    Trust,
    contact_post,
    greeting,
    parting,
)
from .lan import Lan
from .settings import SettingsFile
from .values import FleetStatus

MAX_BONDED = 1024


@dataclass(eq=False)
class Fleet(Service):
    """Makes contacts of all the nodes on the local network that hold one token."""

    part = "fleet"

    store: Store
    contacts: Contacts
    audit: AuditTrail
    settings: SettingsFile
    lan: Lan

    @operation("GET /fleet", OWNER)
    def get(self) -> FleetStatus:
        """Whether this device is in a fleet, and whom a token has made contacts."""
        secret, people = self.settings.fleet, self.contacts.people
        return FleetStatus(
            id=derive(secret, "id")[:4].hex() if secret else None,
            members=sorted(p for p in people.granted_by(FLEET) if people.trust(p) is Trust.DIRECT),
        )

    @operation("POST /fleet", HOST)
    async def new(self) -> FleetStatus:
        """Make a token, which is shown only now, and join its fleet."""
        return (await self.join(token := new_fleet_token())).model_copy(update={"token": token})

    @operation("PUT /fleet", HOST, body="FleetToken")
    async def join(self, token: str) -> FleetStatus:
        """Become a contact of every node on the local network that has this token."""
        if (secret := fleet_secret(token)) != self.settings.fleet:
            if self.settings.fleet:
                raise Conflict("this device is in a fleet already: `kith fleet leave` first")
            await self.store.write(self.audit.post("fleet.joined"))
            self.settings.change(fleet=secret.hex())
            self.lan.refresh()
        return self.get()

    @operation("DELETE /fleet", HOST)
    async def leave(self, *, remove: bool = False) -> FleetStatus:
        """Forget the fleet's token. With `remove`, also remove the contacts that it made."""
        async with self.contacts.editing, uninterrupted():
            posts = [self.audit.post("fleet.left")] if self.settings.fleet else list[Post]()
            self.settings.change(fleet=None)
            self.lan.refresh()
            if remove and (bonded := self.contacts.people.granted_by(FLEET)):
                posts += [
                    contact_post(self.store.me, FleetGrant(grant=None)),
                    *parting(self.store, self.contacts.people, bonded),
                    *(self.audit.post("fleet.removed", peer=peer) for peer in bonded),
                ]
            await self.store.write(*posts)
        return self.get()

    @provides(Lan.met_in_fleet)
    async def _bond(self, link: Link) -> None:
        me, peer = self.store.me, link.certificate.address
        async with self.contacts.editing:
            bonded = (people := self.contacts.people).granted_by(FLEET)
            is_new = peer != me and peer not in bonded and not people.record(peer).decided
            if self.settings.fleet and is_new and len(bonded) < MAX_BONDED:
                alias, card = people.default_alias(peer, link.name), Card.of(link)
                await self.store.introduce(link.certificate)
                await self.store.write(
                    contact_post(me, FleetGrant(grant=Grant(address=peer, alias=alias, card=card))),
                    greeting(me, peer, Hello()),
                    self.audit.post("fleet.bonded", peer=peer),
                )

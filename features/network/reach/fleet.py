"""Making contacts of the nodes on the local network that hold one token."""

from ....base.errors import Conflict
from ....base.tasks import uninterrupted
from ....crypto import Link, derive, to_did
from ....crypto.codes import fleet_secret, new_fleet_token
from ....store import Post, Store
from ...contract import HOST, OWNER, Service, operation
from ...core.audit import AuditTrail
from ...core.contacts import Card, Contacts, Trust, events, granting
from ...core.contacts.grants import FLEET, Bond, Grant
from .reach import Reach
from .values import FleetStatus

MAX_BONDED = 1024


class Fleet(Service):
    """Makes contacts of all the nodes on the local network that hold one token."""

    part = "fleet"

    def __init__(self, store: Store, contacts: Contacts, reach: Reach, audit: AuditTrail) -> None:
        self._store, self._contacts, self._audit = store, contacts, audit
        self._saved, self._lan = reach.saved, reach.lan
        reach.lan.fleet, reach.lan.bond = self._secret, self._bond

    def _secret(self) -> bytes | None:
        return bytes.fromhex(saved) if (saved := self._saved.now.fleet) else None

    @operation("GET /fleet", OWNER)
    def get(self) -> FleetStatus:
        """Whether this device is in a fleet, and whom a token has made contacts."""
        secret, people = self._secret(), self._contacts.people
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
        if (secret := fleet_secret(token)) != self._secret():
            if self._secret():
                raise Conflict("this device is in a fleet already: `kith fleet leave` first")
            await self._store.write(self._audit.post("fleet.joined"))
            self._saved.change(fleet=secret.hex())
            self._lan.refresh()
        return self.get()

    @operation("DELETE /fleet", HOST)
    async def leave(self, *, remove: bool = False) -> FleetStatus:
        """Forget the fleet's token. With `remove`, also remove the contacts that it made."""
        async with self._contacts.editing, uninterrupted():
            posts = [self._audit.post("fleet.left")] if self._secret() else list[Post]()
            self._saved.change(fleet=None)
            self._lan.refresh()
            if remove and (bonded := self._contacts.people.granted_by(FLEET)):
                posts += [
                    events.post(self._store.me, Bond(grant=None)),
                    *granting.parting(self._store, self._contacts.people, bonded),
                    *(self._audit.post("fleet.removed", peer=peer) for peer in bonded),
                ]
            await self._store.write(*posts)
        return self.get()

    async def _bond(self, link: Link) -> None:
        me, peer = self._store.me, link.certificate.address
        async with self._contacts.editing:
            bonded = (people := self._contacts.people).granted_by(FLEET)
            is_new = peer != me and peer not in bonded and not people.record(peer).decided
            if self._secret() and is_new and len(bonded) < MAX_BONDED:
                device, alias = (
                    to_did(link.certificate.device),
                    people.default_alias(peer, link.name),
                )
                card = Card(device=device, name=link.name, endpoints=link.endpoints, ticket=None)
                await self._store.introduce(link.certificate)
                await self._store.write(
                    events.post(me, Bond(grant=Grant(address=peer, alias=alias, card=card))),
                    events.greeting(me, peer, events.Hello()),
                    self._audit.post("fleet.bonded", peer=peer),
                )

"""Being a mailbox for others: making links that admit tenants, and evicting them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from ....base.errors import Conflict, Invalid, NotFound
from ....base.signal import Signal
from ....crypto import Invite, Link, from_did, to_did
from ....crypto.did import SCHEME
from ....crypto.links import Lead
from ....store import Store
from ...contract import HOST, OWNER, Service, background_task, on_start, only_match, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core import tickets
from ...core.identity import Identity
from ...core.peers import Peers
from ...core.tickets import WEEK_SECONDS, Advertise, ExpiresIn, Invitation
from .admission import MAX_TENANTS
from .ledger import Ticket
from .server import MailboxServer
from .values import DEFAULT_QUOTA, Tenant

_LEAST_QUOTA = 64 << 10


def key_named(keys: Sequence[bytes], name: str, what: str, command: str) -> bytes:
    """The key whose address is this, or begins so."""
    start = SCHEME + name.strip().removeprefix(SCHEME)
    matches = (key for key in keys if start != SCHEME and to_did(key).startswith(start))
    if found := only_match(matches, f"{name[:70]!r} is ambiguous: type more of it"):
        return found
    raise NotFound(f"no {what} is called {name[:70]!r}: see `kith mailbox {command}`")


class MailboxHost(Service):
    """Makes this node a mailbox for others."""

    part = "mailboxes"

    def __init__(self, store: Store, identity: Identity, replicator: Peers) -> None:
        self._store, self._identity, self._replicator = store, identity, replicator
        self._directory = store.directory / "mailbox"
        self._server: MailboxServer | None = None
        self._opened = Signal()

    @on_start()
    async def _reopen(self) -> None:
        if self._directory.exists():
            self._open()

    def _open(self) -> MailboxServer:
        if self._server is None:
            self._server = MailboxServer(self._directory, self._store, self._replicator)
            self._replicator.cohost(self._server)
            self._store.host(self._server.mender)
            self._opened.fire()
        return self._server

    @background_task()
    async def run(self) -> None:
        await self._opened.until(lambda: self._server)
        await self._open().run()

    @operation("POST /mailbox/links", HOST, id="serve_mailbox", body="NewMailboxLink")
    async def serve(
        self,
        *,
        quota: Annotated[int, Field(description="Bytes, for each owner")] = DEFAULT_QUOTA,
        uses: Annotated[int, Field(description="How many owners it admits")] = 1,
        expires_in: ExpiresIn = WEEK_SECONDS,
        advertise: Advertise = (),
    ) -> Invitation:
        """Make this node a mailbox from now on, and make a link that admits owners to it."""
        if not _LEAST_QUOTA <= quota < 1 << 60:
            raise Invalid(f"a quota is a number of bytes, from {_LEAST_QUOTA:,}")
        if not 0 < uses <= MAX_TENANTS:
            raise Invalid(f"a link admits 1 to {MAX_TENANTS:,} owners")

        def link_with(invite: Invite) -> Link:
            card = self._identity.link(invite, advertise)
            if not card.endpoints:
                raise Conflict("this node has no address to be reached at: give --advertise")
            leads = (Lead(self._open().logs.own, card.endpoints),)
            return replace(card, endpoints=(), kind="mailbox", mailboxes=leads, serial=0)

        invitation, issued = tickets.issue_link(self._store, expires_in, link_with)
        ledger, now = self._open().ledger, tickets.now_of(self._store)
        ledger.tickets.remove(key for key, each in ledger.tickets.items() if each.expires <= now)
        ticket = Ticket(issued.expires, quota, uses, [], issued.made)
        ledger.tickets.put(bytes.fromhex(issued.digest), ticket)
        await ledger.save()
        return invitation

    @operation("GET /mailbox/tenants", OWNER, id="list_tenants")
    def tenants(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Tenant]:
        """List the owners whom this node's mailbox has admitted."""
        if (server := self._server) is None:
            return Page(items=[], next=None)
        page = page_of(sorted(map(to_did, server.ledger.tenants)), str, after, limit)
        return Page(items=[_tenant(server, from_did(each)) for each in page.items], next=page.next)

    @operation("DELETE /mailbox/tenants/{owner}", HOST, id="evict_tenant")
    async def evict(self, owner: str) -> Tenant:
        """Delete all that is held for a tenant, and admit them no more. Senders still have it."""
        keys = list(self._server.ledger.tenants) if self._server else []
        key = key_named(keys, owner, "tenant", "tenants")
        tenant = _tenant(self._open(), key)
        await self._open().evict(key)
        return tenant


def _tenant(server: MailboxServer, key: bytes) -> Tenant:
    return Tenant(
        address=to_did(key),
        used=server.accounts.used[key],
        quota=server.ledger.tenants[key],
        connected=any(map(server.session, server.registry.logs_of([key]))),
    )

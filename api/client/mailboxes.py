"""The methods of `Client.mailboxes` that are not generated."""

from collections.abc import Sequence

from ...features.contract import Page
from ...features.core.tickets import WEEK_SECONDS, Invitation
from ...features.network.mailboxes import DEFAULT_QUOTA, Mailbox, Tenant
from ..generated.client import mailboxes as generated
from .transport import segment


class Mailboxes(generated.Mailboxes):
    def use(self, link: str) -> Mailbox:
        return self._call(Mailbox, "POST", "/mailboxes", {"link": link})

    def drop(self, mailbox: str) -> Mailbox:
        return self._call(Mailbox, "DELETE", f"/mailboxes/{segment(mailbox)}")

    def sync(self) -> Page[Mailbox]:
        return self._call(Page[Mailbox], "POST", "/mailboxes/sync")

    def serve(
        self,
        *,
        quota: int = DEFAULT_QUOTA,
        uses: int = 1,
        expires_in: int = WEEK_SECONDS,
        advertise: Sequence[str] = (),
    ) -> Invitation:
        options = {"quota": quota, "uses": uses, "expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", "/mailbox/links", options)

    def tenants(self, *, after: str | None = None, limit: int | None = None) -> Page[Tenant]:
        return self._call(Page[Tenant], "GET", "/mailbox/tenants", after=after, limit=limit)

    def evict(self, owner: str) -> Tenant:
        return self._call(Tenant, "DELETE", f"/mailbox/tenants/{segment(owner)}")

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Mailbox]:
        return self._call(Page[Mailbox], "GET", "/mailboxes", after=after, limit=limit)

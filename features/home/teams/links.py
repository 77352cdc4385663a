"""Invites for many uses. `Contacts` redeems each, on the device that made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ....base.errors import Invalid, NotFound
from ....store import Post, Snapshot, Store
from ...contract import HOST, OWNER, Service, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core import tickets
from ...core.audit import AuditTrail
from ...core.contacts import (
    Contacts,
    IssuedInvite,
    Withdrawal,
    contact_post,
    fold,
    joined_in,
    parting,
    team_links_in,
)
from ...core.identity import Identity, check_name
from ...core.tickets import WEEK_SECONDS, Advertise, ExpiresIn
from .naming import one_of
from .values import MAX_USES, NewTeamLink, TeamLink


@dataclass(eq=False)
class TeamLinks(Service):
    """Invites that many people can use."""

    part = "team_links"

    store: Store
    identity: Identity
    contacts: Contacts
    audit: AuditTrail

    @operation("POST /team-links", HOST, id="create_team_link", body="TeamLinkOptions")
    async def create(
        self,
        uses: int,
        *,
        label: str = "",
        expires_in: ExpiresIn = WEEK_SECONDS,
        advertise: Advertise = (),
    ) -> NewTeamLink:
        """Make a link that makes a direct contact of each of its first `uses` users."""
        if not 0 < uses <= MAX_USES:
            raise Invalid(f"a link has 1 to {MAX_USES:,} uses")
        label = label and check_name(label, "a label")
        return await self._issue(uses, label, expires_in, advertise, kiosk=False)

    async def create_for_kiosk(self, expires_in: int) -> NewTeamLink:
        """Make a link for one person, which closing the kiosk revokes."""
        return await self._issue(1, "kiosk", expires_in, (), kiosk=True)

    async def _issue(
        self, uses: int, label: str, expires_in: int, advertise: Sequence[str], *, kiosk: bool
    ) -> NewTeamLink:
        made, ticket = tickets.issue_link(
            self.store, expires_in, lambda invite: self.identity.link(invite, advertise)
        )
        issued = IssuedInvite(**dict(ticket), label=label, uses=uses, kiosk=kiosk)
        detail = f"{label or 'a link'} for {uses}"
        await self.store.write(
            contact_post(self.store.me, issued),
            self.audit.post("team.invited", subject=issued.id, detail=detail),
        )
        return NewTeamLink(**dict(made), id=issued.id, uses=uses)

    def _all(self) -> Sequence[IssuedInvite]:
        with self.store.read() as snapshot:
            found = team_links_in(snapshot, self.store.me)
        return sorted(found, key=lambda each: -each.expires)

    def _find(self, link: str) -> IssuedInvite:
        found = one_of(self._all(), link, lambda each: (each.id, fold(each.label or "")))
        if found is None:
            raise NotFound(f"no link is called {link[:70]!r}: see `kith team links`")
        return found

    def _describe(self, snapshot: Snapshot, issued: IssuedInvite) -> TeamLink:
        if issued.revoked or issued.used_by:
            state = "revoked" if issued.revoked else "used"
        else:
            has_expired = tickets.has_expired(self.store, issued.made, issued.expires)
            state = "expired" if has_expired else "open"
        return TeamLink(
            id=issued.id,
            label=issued.label or "",
            kiosk=issued.kiosk,
            state=state,
            uses=issued.uses,
            expires_at=datetime.fromtimestamp(issued.expires, UTC),
            joined=joined_in(snapshot, self.store.me, issued),
            removed=issued.emptied,
        )

    @operation("GET /team-links/{link}", OWNER, id="get_team_link")
    def get(self, link: str) -> TeamLink:
        """One team link, by its label, its id, or the start of that."""
        issued = self._find(link)
        with self.store.read() as snapshot:
            return self._describe(snapshot, issued)

    @operation("GET /team-links", OWNER, id="list_team_links")
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[TeamLink]:
        """The team links, each with those who joined by it. The last to expire comes first."""
        page = page_of(self._all(), lambda each: each.id, after, limit)
        with self.store.read() as snapshot:
            return Page(
                items=[self._describe(snapshot, each) for each in page.items], next=page.next
            )

    @operation("DELETE /team-links/{link}", HOST, id="revoke_team_link")
    async def revoke(self, link: str, *, remove: bool = False) -> TeamLink:
        """Revoke a team link. With `remove`, those who are contacts only by it cease to be."""
        async with self.contacts.editing:
            issued = self._find(link)
            if not issued.revoked or (remove and not issued.emptied):
                await self.store.write(*self._withdrawing(issued, remove))
        return self.get(issued.id)

    async def revoke_kiosks(self, *also: Post) -> None:
        """Revoke every kiosk's invite that could still be used. `also` shares the commit."""
        async with self.contacts.editing:
            now = tickets.now_of(self.store)
            live = (i for i in self._all() if i.kiosk and not i.used_by and i.expires > now)
            posts = (post for each in live for post in self._withdrawing(each, False))
            await self.store.write(*also, *posts)

    def _withdrawing(self, issued: IssuedInvite, remove: bool) -> Sequence[Post]:
        people = self.contacts.people
        removed = [*people.granted_by(issued.id)] if remove else []
        return [
            contact_post(self.store.me, Withdrawal(digest=issued.digest, removes=remove)),
            *parting(self.store, people, removed),
            self.audit.post("team.revoked", subject=issued.id, detail=issued.label),
            *(self.audit.post("team.removed", peer=each, subject=issued.id) for each in removed),
        ]

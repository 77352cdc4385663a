"""Invites for many uses. The contact book redeems them, on the device that made each (rule 10)."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ....base.errors import Invalid, NotFound
from ....store import Post, Snapshot, Store
from ...contract import DEFAULT_LIMIT, Page, Service, page_of
from ...core import tickets
from ...core.audit import AuditTrail
from ...core.contacts import Contacts, Issued, events, fold, granting
from ...core.contacts.grants import Withdrawal
from ...core.identity import Identity, check_name
from ...core.tickets import WEEK_SECONDS
from .naming import one_of
from .values import MAX_USES, NewTeamLink, TeamLink


class TeamLinks(Service):
    part = "team_links"

    def __init__(
        self, store: Store, identity: Identity, contacts: Contacts, audit: AuditTrail
    ) -> None:
        self._store, self._identity, self._contacts, self._audit = store, identity, contacts, audit

    async def create(
        self,
        uses: int,
        *,
        label: str = "",
        expires_in: int = WEEK_SECONDS,
        advertise: Sequence[str] = (),
        kiosk: bool = False,
    ) -> NewTeamLink:
        """A link that makes a direct contact of each of its first `uses` users."""
        if not 0 < uses <= MAX_USES:
            raise Invalid(f"a link has 1 to {MAX_USES:,} uses")
        label = label and check_name(label, "a label")
        invite = tickets.issue(self._store, expires_in)
        made = tickets.invitation(self._identity.link(invite, advertise), invite)
        digest = tickets.digest_of(invite.ticket)
        issued = Issued(
            digest=digest,
            made=invite.expires - expires_in,
            expires=invite.expires,
            label=label,
            uses=uses,
            kiosk=kiosk,
        )
        detail = f"{label or 'a link'} for {uses}"
        await self._store.write(
            events.post(self._store.me, issued),
            self._audit.post("team.invited", subject=issued.id, detail=detail),
        )
        return NewTeamLink(**dict(made), id=issued.id, uses=uses)

    def _all(self) -> Sequence[Issued]:
        with self._store.read() as snapshot:
            found = granting.team_links_in(snapshot, self._store.me)
        return sorted(found, key=lambda each: -each.expires)

    def _find(self, link: str) -> Issued:
        found = one_of(self._all(), link, lambda each: (each.id, fold(each.label or "")))
        if found is None:
            raise NotFound(f"no link is called {link[:70]!r}: see `kith team links`")
        return found

    def _shown(self, snapshot: Snapshot, issued: Issued) -> TeamLink:
        if issued.revoked or issued.used_by:
            state = "revoked" if issued.revoked else "used"
        else:
            state = (
                "expired"
                if tickets.has_expired(self._store, issued.made, issued.expires)
                else "open"
            )
        return TeamLink(
            id=issued.id,
            label=issued.label or "",
            kiosk=issued.kiosk,
            state=state,
            uses=issued.uses,
            expires_at=datetime.fromtimestamp(issued.expires, UTC),
            joined=granting.joined_in(snapshot, self._store.me, issued),
            removed=issued.emptied,
        )

    def get(self, link: str) -> TeamLink:
        """By its label, its id, or the start of that."""
        issued = self._find(link)
        with self._store.read() as snapshot:
            return self._shown(snapshot, issued)

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[TeamLink]:
        """The last to expire comes first."""
        page = page_of(self._all(), lambda each: each.id, after, limit)
        with self._store.read() as snapshot:
            return Page(items=[self._shown(snapshot, each) for each in page.items], next=page.next)

    async def revoke(self, link: str, *, remove: bool = False) -> TeamLink:
        """With `remove`, those who are contacts only by this link cease to be."""
        async with self._contacts.editing:
            issued = self._find(link)
            if not issued.revoked or (remove and not issued.emptied):
                await self._store.write(*self._withdrawing(issued, remove))
        return self.get(issued.id)

    async def revoke_kiosks(self, *also: Post) -> None:
        """Every invite of a kiosk's that could still be used. `also` shares the commit."""
        async with self._contacts.editing:
            now = tickets.now_of(self._store)
            live = (i for i in self._all() if i.kiosk and not i.used_by and i.expires > now)
            posts = (post for each in live for post in self._withdrawing(each, False))
            await self._store.write(*also, *posts)

    def _withdrawing(self, issued: Issued, remove: bool) -> Sequence[Post]:
        people = self._contacts.people
        removed = [*people.granted_by(issued.id)] if remove else []
        return [
            events.post(self._store.me, Withdrawal(digest=issued.digest, removes=remove)),
            *granting.parting(self._store, people, removed),
            self._audit.post("team.revoked", subject=issued.id, detail=issued.label),
            *(self._audit.post("team.removed", peer=each, subject=issued.id) for each in removed),
        ]

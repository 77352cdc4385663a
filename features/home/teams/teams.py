"""Signing a roster, and following one. A team is known by its signer and its name together."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Forbidden, NotFound
from ....crypto import DOMAIN, from_did, to_did
from ....crypto.teams import Listed, TeamRoster
from ....store import Post, Store
from ...contract import HOST, OWNER, Service, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core import tickets
from ...core.audit import AuditTrail
from ...core.contacts import (
    ID_LENGTH,
    Card,
    Contacts,
    Grant,
    RosterGrants,
    RosterVersion,
    Trust,
    contact_post,
    editions_in,
    fold,
    parting,
    with_aliases,
)
from ...core.identity import check_name
from .lists import read_members
from .naming import one_of
from .values import ImportedRoster, RosterPreview, Signed, Team, TeamMember

_Members = Annotated[str, Field(description="The text of a CSV or JSON file")]
_Roster = Annotated[str, Field(description="The text of a signed roster")]
_Signer = Annotated[str | None, Field(description="The address or alias that you expect")]


def _id_of(owner: bytes, name: str) -> str:
    return hashlib.sha256(DOMAIN + b"team\0" + owner + fold(name).encode()).hexdigest()[:ID_LENGTH]


def _grant(member: Listed) -> Grant:
    card = member.certificate and Card(
        device=to_did(member.certificate.device), name="", endpoints=member.endpoints, ticket=None
    )
    return Grant(address=to_did(member.owner), name=member.name, card=card)


@dataclass(eq=False)
class Teams(Service):
    """Signed lists of members, each of whom becomes a contact of all the others."""

    part = "teams"

    store: Store
    contacts: Contacts
    audit: AuditTrail

    @operation("POST /teams/sign", HOST, id="sign_roster", body="NewRoster")
    async def sign(self, name: str, members: _Members) -> Signed:
        """Sign the next version of your roster of this name, from JSON or CSV, and follow it."""
        name = check_name(name, "a team's name")
        listed = await trio.to_thread.run_sync(read_members, members)
        async with self.contacts.editing:
            device = self.store.device
            stored = self._editions().get(_id_of(device.certificate.owner, name))
            version, now = stored.version + 1 if stored else 1, tickets.now_of(self.store)
            roster = TeamRoster(device.certificate, name, version, now, listed)
            text = roster.signed_by(device)
            done = await self._follow(roster, *self._compare(roster), "team.signed")
        return Signed(**dict(done), roster=text)

    @operation("POST /teams/preview", HOST, id="preview_roster", body="SignedRoster")
    async def preview(self, roster: _Roster) -> RosterPreview:
        """Who signed a roster, and what importing it would change."""
        return self._compare(await trio.to_thread.run_sync(TeamRoster.parse, roster))[1]

    @operation("POST /teams", HOST, id="import_roster", body="RosterImport")
    async def import_(self, roster: _Roster, *, signer: _Signer = None) -> ImportedRoster:
        """Make contacts of a roster's members. A stale roster changes nothing.

        A new team's signer must be named, or be your contact.
        """
        parsed = await trio.to_thread.run_sync(TeamRoster.parse, roster)
        async with self.contacts.editing:
            edition, preview = self._compare(parsed)
            if signer is not None and not self._is(signer, edition.signer):
                raise Forbidden(
                    f"this roster was signed by {edition.signer}, and not by {signer[:70]!r}: "
                    "ask your admin for the right one"
                )
            if preview.outcome == "new" and edition.state == "unlisted":
                raise Forbidden("you are not on this roster: give its signer the card of `kith id`")
            if signer is None and preview.needs_signer:
                raise Forbidden(
                    f"this roster was signed by {edition.signer}, who is not your contact: if "
                    "that is your admin's address, give it with --signer"
                )
            return await self._follow(parsed, edition, preview, "team.imported")

    def _is(self, typed: str, address: str) -> bool:
        """Only a whole address or alias counts, since a prefix is cheap to match with a new key."""
        record = self.contacts.people.record(address)
        # One who joined by a link chose their own alias.
        alias = record.alias if record.decided else None
        return typed.strip() == address or (alias is not None and fold(typed) == fold(alias))

    def _compare(self, roster: TeamRoster) -> tuple[RosterVersion, RosterPreview]:
        people, signer = self.contacts.people, roster.signer
        if (signer.address, signer.device) in people.revoked:
            raise Forbidden("a revoked device signed this roster, so it was ignored: get a new one")
        stored = self._editions().get(id := _id_of(signer.owner, roster.name))
        addresses = {to_did(each.owner) for each in roster.members}
        # A revoked device's edition yields, or a thief could sign a version too high to replace.
        is_void = stored is not None and (stored.signer, from_did(stored.device)) in people.revoked
        edition = RosterVersion(
            id=id,
            name=roster.name,
            signer=signer.address,
            device=to_did(signer.device),
            version=roster.version,
            signed_at=roster.signed_at,
            epoch=stored.epoch + is_void if stored else 0,
            size=len(addresses),
            state="member" if self.store.me in addresses else "unlisted",
        )
        if stored and (
            edition.rank < stored.rank or (edition.rank == stored.rank and _follows(stored))
        ):
            outcome = "stale" if edition.rank < stored.rank else "unchanged"
            team = self._describe(stored)
            return stored, RosterPreview(
                team=team, outcome=outcome, added=[], removed=[], needs_signer=False
            )
        before = people.granted_by(id).keys()
        after = addresses - {self.store.me} if edition.state == "member" else set[str]()
        # Being on one roster gives nobody the standing to sign another.
        record = people.record(signer.address)
        is_trusted = signer.address == self.store.me or (
            record.decided and record.trust is Trust.DIRECT
        )
        if record.trust is Trust.BLOCKED:
            raise Forbidden(f"you have blocked {signer.address}, who signed this roster")
        is_new = stored is None or not _follows(stored)
        return edition, RosterPreview(
            team=self._describe(edition),
            outcome="new" if is_new else "updated",
            added=sorted(after - before),
            removed=sorted(before - after),
            needs_signer=is_new and not is_trusted,
        )

    async def _follow(
        self, roster: TeamRoster, edition: RosterVersion, preview: RosterPreview, action: str
    ) -> ImportedRoster:
        if preview.outcome in ("new", "updated"):
            me, is_member = from_did(self.store.me), edition.state == "member"
            others = [each for each in roster.members if is_member and each.owner != me]
            people = self.contacts.people
            grants = with_aliases(people, edition.id, [*map(_grant, others)])
            cards = (each.certificate for each in others if each.certificate)
            await self.store.write(
                *(self.store.introduction(c) for c in cards if c.device not in people.devices),
                *self._roll_posts(
                    RosterGrants(edition=edition, grants=grants), preview.removed, action
                ),
                *(
                    self.audit.post("team.added", peer=each, subject=edition.id)
                    for each in preview.added
                ),
            )
        people = self.contacts.people
        lower = (a for a in people.granted_by(edition.id) if people.trust(a) is not Trust.DIRECT)
        shown = preview.model_copy(update={"team": self._describe(edition)})
        return ImportedRoster(**dict(shown), overruled=sorted(lower))

    def _roll_posts(
        self, roll: RosterGrants, removed: Sequence[str], action: str
    ) -> Sequence[Post]:
        edition = roll.edition
        detail = f"{edition.name}, version {edition.version}"
        return [
            contact_post(self.store.me, roll),
            *parting(self.store, self.contacts.people, removed),
            self.audit.post(action, peer=edition.signer, subject=edition.id, detail=detail),
            *(self.audit.post("team.removed", peer=each, subject=edition.id) for each in removed),
        ]

    @operation("DELETE /teams/{team}", HOST, id="leave_team")
    async def leave(self, team: str) -> Team:
        """Leave a team. Those who are contacts only by its roster cease to be."""
        async with self.contacts.editing:
            stored = self._find(team)
            if _follows(stored):
                roll = RosterGrants(edition=stored.model_copy(update={"state": "left"}), grants=[])
                removed = sorted(self.contacts.people.granted_by(stored.id))
                await self.store.write(*self._roll_posts(roll, removed, "team.left"))
        return self.get(stored.id)

    def _editions(self) -> dict[str, RosterVersion]:
        with self.store.read() as snapshot:
            return {each.id: each for each in editions_in(snapshot, self.store.me)}

    def _find(self, team: str) -> RosterVersion:
        found = one_of([*self._editions().values()], team, lambda each: (each.id, fold(each.name)))
        if found is None:
            raise NotFound(f"no team is called {team[:70]!r}: see `kith team list`")
        return found

    def _describe(self, edition: RosterVersion) -> Team:
        return Team.model_validate(
            dict(edition)
            | {
                "signer_alias": self.contacts.people.alias(edition.signer),
                "signed_at": datetime.fromtimestamp(edition.signed_at, UTC),
            }
        )

    @operation("GET /teams/{team}", OWNER, id="get_team")
    def get(self, team: str) -> Team:
        """One team, by its name, its id, or the start of that."""
        return self._describe(self._find(team))

    @operation("GET /teams/{team}/members", OWNER, id="list_team_members")
    def members(
        self, team: str, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[TeamMember]:
        """A team's other members, in the order of their addresses."""
        people = self.contacts.people
        granted = people.granted_by(self._find(team).id)
        page = page_of(sorted(granted), str, after, limit)
        items = [
            TeamMember(
                address=each,
                name=granted[each].name or None,
                alias=people.alias(each),
                trust=people.trust(each),
            )
            for each in page.items
        ]
        return Page(items=items, next=page.next)

    @operation("GET /teams", OWNER, id="list_teams")
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Team]:
        """The rosters that you signed or imported."""
        teams = [*map(self._describe, self._editions().values())]
        return page_of(teams, lambda each: each.id, after, limit)


def _follows(edition: RosterVersion) -> bool:
    return edition.state != "left"

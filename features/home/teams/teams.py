"""Signing a roster, and following one. A team is known by its signer and its name together."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime

import trio

from ....base.errors import Forbidden, NotFound
from ....crypto import DOMAIN, from_did, to_did
from ....crypto.teams import Listed, TeamRoster
from ....store import Post, Store
from ...contract import DEFAULT_LIMIT, Page, Service, page_of
from ...core import tickets
from ...core.audit import AuditTrail
from ...core.contacts import Card, Contacts, Trust, events, fold, granting
from ...core.contacts.grants import Edition, Grant, Roll
from ...core.contacts.records import ID_LENGTH
from ...core.identity import check_name
from .lists import read_members
from .naming import one_of
from .values import ImportedRoster, RosterPreview, Signed, Team, TeamMember


def _id_of(owner: bytes, name: str) -> str:
    return hashlib.sha256(DOMAIN + b"team\0" + owner + fold(name).encode()).hexdigest()[:ID_LENGTH]


def _grant(member: Listed) -> Grant:
    card = member.certificate and Card(
        device=to_did(member.certificate.device), name="", endpoints=member.endpoints, ticket=None
    )
    return Grant(address=to_did(member.owner), name=member.name, card=card)


class Teams(Service):
    part = "teams"

    def __init__(self, store: Store, contacts: Contacts, audit: AuditTrail) -> None:
        self._store, self._contacts, self._audit, self._me = store, contacts, audit, store.me

    async def sign(self, name: str, members: str) -> Signed:
        """The next version of your roster of this name, from JSON or CSV. You follow it too."""
        name = check_name(name, "a team's name")
        listed = await trio.to_thread.run_sync(read_members, members)
        async with self._contacts.editing:
            device = self._store.device
            held = self._editions().get(_id_of(device.certificate.owner, name))
            version, now = held.version + 1 if held else 1, tickets.now_of(self._store)
            roster = TeamRoster(device.certificate, name, version, now, listed)
            text = roster.signed_by(device)
            done = await self._follow(roster, *self._weigh(roster), "team.signed")
        return Signed(**dict(done), roster=text)

    async def preview(self, roster: str) -> RosterPreview:
        """Who signed it, and what importing it would change."""
        return self._weigh(await trio.to_thread.run_sync(TeamRoster.parse, roster))[1]

    async def import_(self, roster: str, *, signer: str | None = None) -> ImportedRoster:
        """Make contacts of its members. A new team's signer must be named, or be your contact."""
        parsed = await trio.to_thread.run_sync(TeamRoster.parse, roster)
        async with self._contacts.editing:
            edition, preview = self._weigh(parsed)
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
        """A whole address or a whole alias: a prefix is cheap to match with a new key."""
        record = self._contacts.people.record(address)
        # One who joined by a link chose their own alias.
        alias = record.alias if record.decided else None
        return typed.strip() == address or (alias is not None and fold(typed) == fold(alias))

    def _weigh(self, roster: TeamRoster) -> tuple[Edition, RosterPreview]:
        people, signer = self._contacts.people, roster.signer
        if (signer.address, signer.device) in people.revoked:
            raise Forbidden("a revoked device signed this roster, so it was ignored: get a new one")
        held = self._editions().get(id := _id_of(signer.owner, roster.name))
        addresses = {to_did(each.owner) for each in roster.members}
        # Or a thief could sign a version so high that no other ever replaced it.
        is_void = held is not None and (held.signer, from_did(held.device)) in people.revoked
        edition = Edition(
            id=id,
            name=roster.name,
            signer=signer.address,
            device=to_did(signer.device),
            version=roster.version,
            signed_at=roster.signed_at,
            epoch=held.epoch + is_void if held else 0,
            size=len(addresses),
            state="member" if self._me in addresses else "unlisted",
        )
        if held and (edition.rank < held.rank or (edition.rank == held.rank and _follows(held))):
            outcome = "stale" if edition.rank < held.rank else "unchanged"
            team = self._shown(held)
            return held, RosterPreview(
                team=team, outcome=outcome, added=[], removed=[], needs_signer=False
            )
        before = people.granted_by(id).keys()
        after = addresses - {self._me} if edition.state == "member" else set[str]()
        # Being on one roster gives nobody the standing to sign another.
        record = people.record(signer.address)
        is_trusted = signer.address == self._me or (record.decided and record.trust is Trust.DIRECT)
        if record.trust is Trust.BLOCKED:
            raise Forbidden(f"you have blocked {signer.address}, who signed this roster")
        is_new = held is None or not _follows(held)
        return edition, RosterPreview(
            team=self._shown(edition),
            outcome="new" if is_new else "updated",
            added=sorted(after - before),
            removed=sorted(before - after),
            needs_signer=is_new and not is_trusted,
        )

    async def _follow(
        self, roster: TeamRoster, edition: Edition, preview: RosterPreview, action: str
    ) -> ImportedRoster:
        if preview.outcome in ("new", "updated"):
            me, is_member = from_did(self._me), edition.state == "member"
            others = [each for each in roster.members if is_member and each.owner != me]
            people = self._contacts.people
            grants = granting.with_aliases(people, edition.id, [*map(_grant, others)])
            cards = (each.certificate for each in others if each.certificate)
            await self._store.write(
                *(self._store.introduction(c) for c in cards if c.device not in people.devices),
                *self._rolling(Roll(edition=edition, grants=grants), preview.removed, action),
                *(
                    self._audit.post("team.added", peer=each, subject=edition.id)
                    for each in preview.added
                ),
            )
        people = self._contacts.people
        lower = (a for a in people.granted_by(edition.id) if people.trust(a) is not Trust.DIRECT)
        shown = preview.model_copy(update={"team": self._shown(edition)})
        return ImportedRoster(**dict(shown), overruled=sorted(lower))

    def _rolling(self, roll: Roll, removed: Sequence[str], action: str) -> Sequence[Post]:
        edition = roll.edition
        detail = f"{edition.name}, version {edition.version}"
        return [
            events.post(self._me, roll),
            *granting.parting(self._store, self._contacts.people, removed),
            self._audit.post(action, peer=edition.signer, subject=edition.id, detail=detail),
            *(self._audit.post("team.removed", peer=each, subject=edition.id) for each in removed),
        ]

    async def leave(self, team: str) -> Team:
        """Those who are contacts only by this roster cease to be."""
        async with self._contacts.editing:
            held = self._find(team)
            if _follows(held):
                roll = Roll(edition=held.model_copy(update={"state": "left"}), grants=[])
                removed = sorted(self._contacts.people.granted_by(held.id))
                await self._store.write(*self._rolling(roll, removed, "team.left"))
        return self.get(held.id)

    def _editions(self) -> dict[str, Edition]:
        with self._store.read() as snapshot:
            return {each.id: each for each in granting.editions_in(snapshot, self._me)}

    def _find(self, team: str) -> Edition:
        found = one_of([*self._editions().values()], team, lambda each: (each.id, fold(each.name)))
        if found is None:
            raise NotFound(f"no team is called {team[:70]!r}: see `kith team list`")
        return found

    def _shown(self, edition: Edition) -> Team:
        return Team.model_validate(
            dict(edition)
            | {
                "signer_alias": self._contacts.people.alias(edition.signer),
                "signed_at": datetime.fromtimestamp(edition.signed_at, UTC),
            }
        )

    def get(self, team: str) -> Team:
        """By its name, its id, or the start of that."""
        return self._shown(self._find(team))

    def members(
        self, team: str, *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[TeamMember]:
        """The others, by address."""
        people = self._contacts.people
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

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Team]:
        teams = [*map(self._shown, self._editions().values())]
        return page_of(teams, lambda each: each.id, after, limit)


def _follows(edition: Edition) -> bool:
    return edition.state != "left"

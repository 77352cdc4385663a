"""The commands of the contact book, and the one decision that it makes by itself."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated, get_args

import trio
from pydantic import Field

from ....base.errors import Forbidden, Invalid
from ....crypto import Link, from_did, is_did, to_did
from ....crypto.links import unquoted
from ....store import Channel, Event, Post, Snapshot, Store, Topic
from ....store.channels import CERTIFICATES, Arrival
from ...contract import (
    AGENT,
    NAME,
    OWNER,
    Feature,
    Service,
    Value,
    Wire,
    multiport,
    on_change,
    operation,
    port,
    provides,
    reacts_to,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from .. import tickets
from ..identity import Identity
from ..news import News
from ..tickets import WEEK_SECONDS, Advertise, ExpiresIn, Invitation
from .events import CONTACT_EVENTS, CONTACTS, ContactBook, Grant, Use, contact_post, invite_in
from .greetings import (
    GREETING_EVENTS,
    GREETINGS,
    Greetings,
    Hello,
    HelloAnswer,
    awaits_decision,
    exchange_in,
    greeting,
    has_greeted,
)
from .people import People
from .records import Card, Change, IssuedInvite, Record
from .values import Contact, Outcome, PeerName, Rule, Trust

_RULED = re.compile(f"message|friends|comment|search|call(:{NAME})?")


class ContactRequest(Value):
    """Someone asks to be a contact, or is introduced."""

    contact: Contact


def _parse(link: str) -> tuple[str, Link | None]:
    if (bare := unquoted(link)).startswith("did:"):
        return to_did(from_did(bare)), None
    return (parsed := Link.parse(link)).certificate.address, parsed


def _refusals(issued: IssuedInvite, has_expired: bool) -> dict[Outcome, object]:
    return {"revoked": issued.revoked, "used": issued.used_by, "expired": has_expired}


class Contacts(Service):
    """The contact book: who is known, and how far each is trusted."""

    part = "contacts"

    def __init__(self, store: Store, identity: Identity, news: News) -> None:
        self._store, self._identity, self._me = store, identity, store.me
        self._people: People | None = None
        # To be held from reading the book until what follows from that is written.
        self.editing = trio.Lock()

    @multiport
    def acquaintances(self) -> Iterable[str]:
        """Owners known for another reason than the book. Call `refresh` when they change."""
        raise NotImplementedError

    @multiport
    def people_changed(self) -> None:
        """Called when a contact, a trust or a device has changed."""

    @port
    def on_joining(self, link: IssuedInvite, peer: str, /) -> Sequence[Post]:
        """What else to write when someone joins by a team's link."""
        return ()

    @property
    def people(self) -> People:
        if self._people is None:
            acquaintances = {owner for some in self.acquaintances() for owner in some}
            with self._store.read() as snapshot:
                self._people = People(snapshot, self._me, acquaintances)
        return self._people

    @property
    def is_this_device_revoked(self) -> bool:
        """If so, the node must write nothing of its own accord, and talk to nobody."""
        return (self._me, self._store.logs.own) in self.people.revoked

    @on_change(CONTACTS, CERTIFICATES)
    def _changed(self, topics: set[Topic]) -> None:
        is_certified = any(stream == CERTIFICATES for _, stream in topics)
        if is_certified or Topic(Channel.own(self._me).id, CONTACTS) in topics:
            self.refresh()

    def refresh(self) -> None:
        """Have all that depends on who is known worked out again."""
        self._people = None
        self.people_changed()

    def asleep(self) -> set[str]:
        """The members of large rosters with whom nothing has been written yet."""
        runs_in, dormant = self._store.logs.runs_in, self.people.dormant
        return {peer for peer in dormant if not runs_in(Channel.between(self._me, peer).id)}

    def resolve(self, peer: PeerName, *, writing: bool = False) -> str:
        """The peer's address. For `writing`, one who is blocked is refused."""
        address = self.people.resolve(peer.address if isinstance(peer, Contact) else peer)
        if writing and self.people.trust(address) is Trust.BLOCKED:
            raise Forbidden("that peer is blocked: `kith trust PEER direct` lifts that")
        return address

    def channel(self, peer: PeerName, *, writing: bool = False) -> Channel:
        """The one shared with the peer, or `self`."""
        return Channel.between(self._me, self.resolve(peer, writing=writing))

    @operation("GET /contacts/{address}", OWNER | AGENT, id="get_contact")
    def get(self, peer: PeerName) -> Contact:
        """Get one peer, by alias, address or a unique prefix of either."""
        address = self.resolve(peer)
        with self._store.read() as snapshot:
            return self.people.contact(snapshot, address)

    @operation("GET /contacts", OWNER | AGENT)
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Contact]:
        """List the contacts of every tier, by address."""
        return self._page(self.people.records, after, limit)

    @operation("GET /strangers", OWNER)
    def strangers(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Contact]:
        """List those who ask to be contacts or are introduced, and wait to be accepted."""
        return self._page({*self.people.strangers, *self.people.introduced}, after, limit)

    def _page(self, addresses: Iterable[str], after: str | None, limit: int) -> Page[Contact]:
        people, page = self.people, page_of(sorted(addresses), str, after, limit)
        with self._store.read() as snapshot:
            items = [people.contact(snapshot, address) for address in page.items]
        return Page(items=items, next=page.next)

    @operation("POST /invites", OWNER, id="invite", body="NewLink")
    async def invite(
        self, *, expires_in: ExpiresIn = WEEK_SECONDS, advertise: Advertise = ()
    ) -> Invitation:
        """Make a single-use link that makes both sides direct contacts."""
        link_with = partial(self._identity.link, advertise=advertise)
        invitation, ticket = tickets.issue_link(self._store, expires_in, link_with)
        await self._store.write(contact_post(self._me, IssuedInvite(**dict(ticket))))
        return invitation

    def address_in(self, link: str) -> str:
        return _parse(link)[0]

    @operation("POST /contacts", OWNER | AGENT, id="add_contact", body="NewContact")
    async def add(
        self,
        link: Annotated[str, Field(description="An invite, a card or an address")],
        alias: str | None = None,
    ) -> Contact:
        """Make a direct contact. This works offline; `state` follows the other side's answer."""
        return await self.add_with(link, alias)

    async def add_with(self, link: str, alias: str | None, *also: Post) -> Contact:
        """As `add`, and writes these in the same commit."""
        address, parsed = _parse(link)
        invite = parsed and parsed.invite
        if address == self._me:
            raise Invalid("that is your own link: give it to the other person, who adds it")
        if invite:
            tickets.check_fresh(invite, tickets.now_of(self._store))
        async with self.editing:
            name = parsed.name if parsed else None
            record, hello = self._change(address, Trust.DIRECT, alias, name), Hello()
            if parsed:
                card = Card.of(parsed, invite and invite.ticket.hex())
                record = record.model_copy(update={"card": card})
                hello = Hello(ticket=card.ticket, device=card.device)
                also += (*self._identity.noting_leads(parsed),)
                # The hello is sealed to this device. Knowing it has no effect by itself.
                await self._store.introduce(parsed.certificate)
            hellos = self._greet(address, hello)
            await self._store.write(contact_post(self._me, record), *hellos, *also)
        return self.get(address)

    @operation("PATCH /contacts/{address}", OWNER, id="change_contact", body="ContactChange")
    async def update(
        self,
        peer: PeerName,
        *,
        trust: Annotated[Trust | str | None, Wire(Trust | None)] = None,
        alias: Annotated[str | None, Field(description="Empty to remove it")] = None,
    ) -> Contact:
        """Set a peer's tier or alias. `direct` accepts a request and `blocked` refuses it."""
        # Someone can be blocked before they ever write.
        is_address = isinstance(peer, str) and trust == Trust.BLOCKED and is_did(peer)
        address = str(peer) if is_address else self.resolve(peer)
        if address == self._me:
            raise Invalid("you are not your own contact: name someone else")
        if trust is not None and trust not in tuple(Trust):
            raise Invalid(f"trust is one of {', '.join(Trust)}")
        async with self.editing:
            record = self._change(address, None if trust is None else Trust(trust), alias, None)
            hellos = self._greet(address, Hello()) if trust == Trust.DIRECT else ()
            await self._store.write(contact_post(self._me, record), *hellos)
        return self.get(address)

    @operation()
    async def accept(self, peer: PeerName, alias: str | None = None) -> Contact:
        """Make a direct contact of someone in the requests list."""
        return await self.update(peer, trust=Trust.DIRECT, alias=alias)

    @operation(
        "PUT /contacts/{address}/rules/{what}",
        OWNER,
        id="set_rule",
        body="NewRule",
        tag="oversight",
    )
    async def set_rule(
        self,
        peer: PeerName,
        what: str,
        rule: Annotated[Rule | None, Field(description="Null leaves it to the tier")],
    ) -> Contact:
        """Override the tier for `message`, `friends`, `comment`, `search`, `call`, `call:TOOL`."""
        if (address := self.resolve(peer)) == self._me:
            raise Invalid("you are not your own contact: name someone else")
        if not _RULED.fullmatch(what) or rule not in (*get_args(Rule), None):
            raise Invalid(
                "a rule is allow, ask or deny, "
                "for message, friends, comment, search, call or call:TOOL"
            )
        async with self.editing:
            rules = dict(self.people.record(address).rules)
            rules.pop(what, None)
            if rule:
                rules[what] = rule
            change = Change(address=address, rules=rules, rule=what)
            await self._store.write(contact_post(self._me, change))
        return self.get(address)

    def _change(
        self, address: str, trust: Trust | None, alias: str | None, name: str | None
    ) -> Change:
        people, fields = self.people, dict[str, object](address=address)
        if alias is not None:
            fields["alias"] = people.check_alias(alias, address) if alias else None
        elif trust is Trust.DIRECT and people.trust(address) is not Trust.DIRECT:
            if default := self._default_alias(address, name):
                fields |= {"alias": default, "is_default": True}
        elif trust and address in people.grants and people.has_granted_alias(address):
            fields |= {"alias": people.alias(address), "is_default": True}
        if trust is not None:
            fields["trust"] = trust
            if address in people.grants and (card := people.record(address).card):
                # The owner's choice outlasts the roster, and so must the way to reach them.
                fields["card"] = card
        return Change.model_validate(fields)

    def _default_alias(self, address: str, name: str | None) -> str | None:
        with self._store.read() as snapshot:
            name = name or self.people.contact(snapshot, address).name
        return self.people.default_alias(address, name)

    def _greet(self, address: str, hello: Hello) -> Sequence[Post]:
        """The hello, unless it would say nothing new."""
        with self._store.read() as snapshot:
            said = exchange_in(snapshot, self._me, address)
        if said and hello.ticket in (None, said.hello.ticket):
            return []
        return [greeting(self._me, address, hello)]

    def is_expected(self, peer: str) -> bool:
        """Whether a stranger may be about to be a contact, by an invite or on another device."""
        if peer in self.people.records or peer == self._me:
            return False
        with self._store.read() as snapshot:
            theirs = exchange_in(snapshot, peer, self._me)
            is_invited = theirs and theirs.hello.ticket and theirs.outcome in (None, "accepted")
            return bool(is_invited) or has_greeted(snapshot, self._me, peer)

    def judge(self, ticket: str) -> tuple[Outcome, IssuedInvite | None]:
        """What presenting the ticket now would come to."""
        with self._store.read() as snapshot:
            find = partial(invite_in, snapshot, self._me)
            return tickets.redeem(self._store, bytes.fromhex(ticket), find, _refusals)

    @reacts_to(GREETINGS)
    async def _redeem(self, topics: set[Topic] | None) -> None:
        """Decide on one ticket at a time, recorded with its effect in one commit."""
        for peer in self.people.peers_in(topics):
            async with self.editing:
                await self._store.write(*self._decide(peer))

    def _decide(self, peer: str) -> Sequence[Post]:
        with self._store.read() as snapshot:
            asked = awaits_decision(snapshot, self._me, self._store.logs.own, peer)
        trust = self.people.trust(peer)
        if not asked or not asked.hello.ticket or trust is Trust.BLOCKED:
            return []
        outcome, issued = self.judge(asked.hello.ticket)
        posts: Sequence[Post] = []
        if issued and outcome == "accepted" and issued.label is not None:
            if self.people.record(peer).decided and trust is not Trust.DIRECT:
                outcome = "unknown"  # a link that many hold does not undo the owner's choice
            else:
                posts = self._admit(issued, peer)
        elif issued and outcome == "accepted":
            used = IssuedInvite(digest=issued.digest, expires=issued.expires, used_by=peer)
            record = self._change(peer, Trust.DIRECT, None, None)
            posts = [contact_post(self._me, used), contact_post(self._me, record)]
        answer = HelloAnswer(
            hello=asked.id, outcome="accepted" if trust is Trust.DIRECT else outcome
        )
        return [*posts, greeting(self._me, peer, answer)]

    def _admit(self, issued: IssuedInvite, peer: str) -> Sequence[Post]:
        is_new = self.people.trust(peer) is not Trust.DIRECT
        alias = self._default_alias(peer, None) if is_new else self.people.alias(peer)
        grant = Grant(address=peer, alias=alias)
        use = Use(digest=issued.digest, grant=grant)
        return [contact_post(self._me, use), *self.on_joining(issued, peer)]

    @reacts_to(CONTACTS, CERTIFICATES, GREETINGS)
    async def _greet_listed(self, _: object) -> None:
        """Tell a roster's members that they are contacts. A dormant one, once we write."""
        async with self.editing:
            await self._store.write(*self._hellos_due())

    def _hellos_due(self) -> Sequence[Post]:
        if self.is_this_device_revoked:
            return []
        people = self.people
        listed = (peer for peer, some in people.grants.items() if any(g.listed for g in some))
        asleep = self.asleep()
        with self._store.read() as snapshot:
            return [
                greeting(self._me, peer, Hello())
                for peer in listed
                if peer not in asleep
                and people.trust(peer) is Trust.DIRECT
                and not has_greeted(snapshot, self._me, peer)
            ]

    def _subject_of(self, event: Event) -> str | None:
        if event.stream == GREETINGS:
            return self.people.by_channel.get(event.channel)
        body = CONTACT_EVENTS.decode(event) if event.author == self._me else None
        subject = body.grant if isinstance(body, Use) else body
        return subject.address if isinstance(subject, Record | Grant) else None

    @provides(News.describe, CONTACTS, GREETINGS)
    def _describe(self, snapshot: Snapshot, _: Arrival, event: Event) -> tuple[str, Value] | None:
        people = self.people
        peer = self._subject_of(event)
        if peer is None or people.trust(peer) is Trust.BLOCKED:
            return None
        if event.type == "hello" and event.author == peer:
            # A ticket is announced by what comes of it: a contact, or our refusal.
            said = exchange_in(snapshot, peer, self._me)
            if said and said.hello.ticket and said.hello.device == to_did(self._store.logs.own):
                return None
        contact = people.contact(snapshot, peer)
        if peer not in people.records:
            return "request", ContactRequest(contact=contact)
        is_own_greeting = event.stream == GREETINGS and event.author == self._me
        return None if is_own_greeting else ("contact", contact)


FEATURE = Feature(
    "contacts",
    events=[CONTACT_EVENTS, GREETING_EVENTS],
    projections=[ContactBook, Greetings],
    services=[Contacts],
)

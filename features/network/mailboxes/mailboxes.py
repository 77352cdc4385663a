"""The commands of an owner who uses mailboxes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import trio

from ....base.errors import Conflict, Forbidden, Invalid
from ....crypto import Link, to_did
from ....crypto.links import MAX_MAILBOXES, Lead
from ....store import Event, Post, Snapshot, Store, Topic
from ....sync import Replicator
from ....sync.carrier import Relayed
from ...contract import (
    DEFAULT_LIMIT,
    HOST,
    OWNER,
    Activity,
    After,
    Limit,
    Page,
    Register,
    Service,
    background_task,
    operation,
    page_of,
    provides,
)
from ...core import tickets
from ...core.access import Access
from ...core.contacts import Contacts
from ...core.delivery import Deliveries
from ...core.files import Files
from ...core.identity import Identity
from ...core.rooms import Rooms
from ..connections import Network
from . import plans, roster
from .client_policy import MailboxClientPolicy
from .host import Host, one_of
from .orders import Role, make_pass
from .replicator import MailboxReplicator
from .roster import ADOPTED, LEADS, Noted, Way, roster_of
from .values import Mailbox

# Of all the mailboxes' endpoints in one link, which must stay short enough to paste.
_LINK_CHARACTERS = 2100
# `sync` gives up after this long without a byte, and in any case after the last.
_STALL_SECONDS, _RELAYED_SECONDS, _SYNC_SECONDS = 3, 8, 600
_POLL_SECONDS = 0.02
# Level for so many looks in a row, since an answer to what came may be on its way.
_CALM_POLLS = 4


class Mailboxes(Service):
    """Nodes that hold encrypted mail for those who are away: using them, and being one."""

    part = "mailboxes"

    def __init__(
        self,
        store: Store,
        host: Host,
        contacts: Contacts,
        rooms: Rooms,
        access: Access,
        network: Network,
        files: Files,
    ) -> None:
        self._store, self._contacts, self._rooms = store, contacts, rooms
        self._network, self._files, self._access = network, files, access
        self.host = host
        self._adopted, self._noted = Register(store, ADOPTED, Way), Register(store, LEADS, Noted)
        self._errand = MailboxClientPolicy(store, contacts, rooms, access)
        self._courier = MailboxReplicator(store, self._errand, files, network.replicator)
        self.replicator: Replicator = self._courier
        self._dialler = network.dialler_for(self._courier)
        self._dialler.on_failure = self._redial
        self._is_running = False
        self._awaited: dict[bytes, float] = {}  # since when, with no connection
        self._editing = trio.Lock()
        store.engine.projections.append(roster.Rosters())
        store.engine.listeners.append(self._changed)
        store.logs.listeners.append(lambda _: self._hurry())
        self._publisher = store.react(self._publish, ADOPTED)
        self._courier.on_welcome = lambda: self._publisher.notify(None)
        self._written = 0

    @background_task(Activity.DIALLING)
    async def run(self) -> None:
        """Keep in touch with the mailboxes."""
        self._is_running = True
        self._plan()
        await self._dialler.run()

    def _changed(self, topics: set[Topic]) -> None:
        if any(topic.stream in (roster.STREAM, ADOPTED, LEADS) for topic in topics):
            self._plan()

    @provides(Contacts.people_changed)
    def _plan(self) -> None:
        store, people, dialled = self._store, self._contacts.people, self._network.dialled()
        adopted = self._adopted.all if dialled else {}  # a revoked device dials nobody
        with store.read() as snapshot:
            found = plans.find(snapshot, people, dialled, adopted, self._noted.all)
        interest = self._access.interest()
        for key, plan in found.items():
            plans.fill(plan, key, store, people, self._rooms.known, dialled, interest)
        errand = self._errand
        errand.plans = found
        errand.welcomes = {key: each for key, each in errand.welcomes.items() if key in found}
        errand.given = {key: each for key, each in errand.given.items() if key in found}
        self._courier.reconsider()
        self._dialler.aim({key: plan.endpoints for key, plan in found.items()})
        self._redial()

    def _is_outdated(self, key: bytes) -> bool:
        digest = self._errand.plans[key].digest
        return self._errand.given.get(key, digest) != digest

    def _redial(self) -> None:
        """New orders are given at once, but only once to a mailbox that does not answer."""
        for key in self._errand.plans:
            # An open connection is about to end, which must not count as a failure to answer.
            is_open = key in self._courier.busy or self._courier.session(key)
            if self._is_outdated(key) and not is_open:
                del self._errand.given[key]
                self._errand.welcomes.pop(key, None)
                self._retry(key)

    def _retry(self, key: bytes) -> None:
        self._awaited.pop(key, None)
        if target := self._dialler.targets.get(key):
            target.failures = 0
            self._dialler.hurry(key)

    def _hurry(self) -> None:
        """A write of our own is a reason to try now."""
        logs = self._store.logs
        if self._errand.plans and (latest := logs.latest.get(logs.own)):
            if latest.size != self._written:
                for key in self._errand.plans:
                    self._dialler.hurry(key)
            self._written = latest.size

    async def _publish(self, _: object) -> None:
        """A mailbox enters the roster once it has admitted the owner."""
        async with self._editing:
            with self._store.read() as snapshot:
                _, listed = roster_of(snapshot, self._store.me)
            posts: list[Post] = []
            for key, endpoints, _ in (way.lead for way in self._adopted.vouched().values()):
                fits = key in listed or len(listed) + len(posts) < MAX_MAILBOXES
                if fits and self._role(key) is Role.TENANT and listed.get(key) != endpoints:
                    posts.append(roster.listing(self._store.me, key, endpoints))
            await self._store.write(*posts)

    def _role(self, key: bytes) -> Role | None:
        welcome = self._errand.welcomes.get(key)
        return welcome and welcome.role

    @provides(Identity.with_leads)
    def _with_leads(self, link: Link) -> Link:
        with self._store.read() as snapshot:
            serial, listed = roster_of(snapshot, self._store.me)
        leads, room = list[Lead](), _LINK_CHARACTERS
        for key, endpoints in listed.items():
            if (room := room - sum(map(len, endpoints))) >= 0:
                secret = plans.door_secret(self._store, key)
                pass_ = make_pass(secret, link.invite) if link.invite else b""
                leads.append(Lead(key, endpoints, pass_))
        return replace(link, mailboxes=tuple(leads), serial=serial if leads else 0)

    @provides(Identity.noting_leads)
    def _noting_leads(self, link: Link) -> list[Post]:
        noted = Noted(serial=link.serial, ways=tuple(map(Way.of, link.mailboxes)))
        return [self._noted.post(link.certificate.address, noted)] if link.mailboxes else []

    @provides(Deliveries.held)
    def _held(self, snapshot: Snapshot, events: Sequence[Event]) -> set[bytes]:
        holders = self._errand.holders
        stored = filter(holders.have, events) if holders.are_any else ()
        return {event.id for event in stored if self._courier.has_files_of(snapshot, event)}

    @operation("POST /mailboxes", HOST, id="use_mailbox", body="Adopting")
    async def use(self, link: str) -> Mailbox:
        """Adopt a mailbox by its link. If it cannot be reached now, it is pending until it can."""
        parsed = Link.parse(link, "mailbox")
        assert parsed.invite
        invite = tickets.check_fresh(parsed.invite, tickets.now_of(self._store))
        way, key = (
            Way.of(parsed.mailboxes[0]._replace(pass_=invite.ticket)),
            parsed.mailboxes[0].key,
        )
        if not way.endpoints:
            raise Invalid("this link has no address: ask for one made with --advertise")
        async with self._editing:
            before = self._adopted.all.get(way.key)
            if not before and len(self._adopted.all) >= MAX_MAILBOXES:
                raise Conflict(f"an owner uses at most {MAX_MAILBOXES}: `kith mailbox drop` one")
            await self._store.write(self._adopted.post(way.key, way))
        self._retry(key)
        await self.sync()
        mailbox = self._describe(one_of(list(self._errand.plans), to_did(key), "mailbox", "list"))
        if mailbox.state == "refused":
            await self._store.write(self._adopted.post(way.key, before))
            raise Forbidden("that mailbox's link is used up or has expired: ask for a new one")
        return mailbox

    @operation("DELETE /mailboxes/{mailbox}", HOST, id="drop_mailbox")
    async def drop(self, mailbox: str) -> Mailbox:
        """Stop using a mailbox, given its id or a prefix of that.

        If it can be reached, it is first given the new roster, so that contacts stop too.
        """
        self._plan()
        own = [key for key, plan in self._errand.plans.items() if plan.adopted]
        key = one_of(own, mailbox, "mailbox of yours", "list")
        described, unlisting = self._describe(key), roster.listing(self._store.me, key, ())
        async with self._editing:
            # If this is cut short, the publisher lists the mailbox again, now or at the next start.
            self._publisher.notify(None)
            await self._store.write(unlisting)
            with trio.move_on_after(_STALL_SECONDS):
                await self._until_level(lambda: True, [key])
            await self._store.write(self._adopted.post(key.hex(), None))
        return described

    @operation("POST /mailboxes/sync", HOST)
    async def sync(self) -> Page[Mailbox]:
        """Wait until each mailbox in reach has been given and has given all that it can."""
        with trio.move_on_after(_SYNC_SECONDS):
            await self._until_level(lambda: self._store.settled and self._files.idle)
        return self.list()

    async def _until_level(
        self, is_quiet: Callable[[], bool], keys: Sequence[bytes] | None = None
    ) -> None:
        courier, calm, seen, since = self._courier, 0, None, 0.0
        while self._is_running and self._errand.plans and not courier.paused:
            known = [key for key in keys or self._errand.plans if key in self._errand.plans]
            calm = calm + 1 if is_quiet() and all(map(self._is_done, known)) else 0
            if seen != (seen := courier.received):
                since = trio.current_time()
            stall = max(map(self._patience, known), default=0)
            if calm >= _CALM_POLLS or trio.current_time() > since + stall:
                return
            await trio.sleep(_POLL_SECONDS)

    def _is_done(self, key: bytes) -> bool:
        if self._is_outdated(key) or key in self._courier.busy:
            return False
        if session := self._courier.session(key):
            self._awaited.pop(key, None)
        if session or not self._dialler.may_answer(key):
            return not session or session.idle
        # However often a command asks, it waits only once for one that is silent.
        now = trio.current_time()
        return now > self._awaited.setdefault(key, now) + self._patience(key)

    def _patience(self, key: bytes) -> float:
        is_relayed = any(map(Relayed.parse, self._errand.plans[key].endpoints))
        return _RELAYED_SECONDS if is_relayed else _STALL_SECONDS

    def _describe(self, key: bytes) -> Mailbox:
        plan, session, role = self._errand.plans[key], self._courier.session(key), self._role(key)
        with self._store.read() as snapshot:
            is_listed = key in roster_of(snapshot, self._store.me)[1]
        if role is Role.REFUSED or (plan.adopted and role is Role.GUEST):
            state = "refused"
        elif session:
            state = "synced" if self._is_done(key) else "syncing"
        else:
            state = "pending" if plan.adopted and not is_listed else "offline"
        welcome = self._errand.welcomes[key] if plan.adopted and role is Role.TENANT else None
        error = self._dialler.targets[key].error
        if session:
            own = self._store.logs.runs_of(self._store.logs.own)
            is_full = key in self._courier.refusing or any(map(session.refuses, own))
            error = "it has no room for some of what was sent" if is_full else None
        return Mailbox(
            id=to_did(key),
            endpoints=plan.endpoints,
            own=bool(plan.adopted),
            owners=list(plan.hosts),
            state=state,
            used=welcome and welcome.used,
            quota=welcome and welcome.quota,
            error=error,
        )

    @operation("GET /mailboxes", OWNER)
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Mailbox]:
        """List the owner's own mailboxes, and those of contacts."""
        if not self._is_running:
            self._plan()
        page = page_of(sorted(self._errand.plans, key=to_did), to_did, after, limit)
        return Page(items=[*map(self._describe, page.items)], next=page.next)

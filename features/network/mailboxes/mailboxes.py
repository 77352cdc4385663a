"""Using mailboxes: adopting them, and keeping in touch with one's own and with contacts'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import trio

from ....base.errors import Conflict, Forbidden, Invalid
from ....crypto import Link, to_did
from ....crypto.links import MAX_MAILBOXES, Lead
from ....store import Event, Post, Run, Snapshot, Store
from ....store.channels import is_room
from ....sync.carrier import Relayed
from ...contract import (
    HOST,
    OWNER,
    Activity,
    Register,
    Service,
    background_task,
    on_append,
    on_change,
    operation,
    provides,
    reacts_to,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core import tickets
from ...core.access import Access
from ...core.contacts import Contacts
from ...core.delivery import Deliveries
from ...core.files import Files
from ...core.identity import Identity
from ...core.rooms import Rooms, RoomsChange
from ..connections import Network
from . import plans
from .client_policy import MailboxClientPolicy
from .host import key_named
from .orders import Role, make_pass
from .replicator import MailboxReplicator
from .roster import ADOPTED, LEADS, ROSTER, LinkedMailboxes, MailboxAddress, listing, roster_of
from .values import Mailbox

# The length of all the mailboxes' endpoints in one link, which must stay short enough to paste.
_LINK_CHARACTERS = 2100
# `sync` gives up after so long without a byte, directly or by a relay, and after so long in all.
_STALL_SECONDS, _RELAYED_SECONDS, _SYNC_SECONDS = 3, 8, 600
_POLL_SECONDS = 0.02
# All must be in sync for so many polls in a row, since an answer to what came may be on its way.
_CALM_POLLS = 4


@dataclass(eq=False)
class Mailboxes(Service):
    """Nodes that hold encrypted mail for those who are away: using them, and being one."""

    part = "mailboxes"

    store: Store
    contacts: Contacts
    rooms: Rooms
    access: Access
    files: Files
    network: Network
    policy: MailboxClientPolicy
    replicator: MailboxReplicator

    def __post_init__(self) -> None:
        self._adopted = Register(self.store, ADOPTED, MailboxAddress)
        self._noted = Register(self.store, LEADS, LinkedMailboxes)
        self._dialler = self.network.dialler_for(self.replicator, self._redial)
        self._is_running = False
        self._awaited: dict[bytes, float] = {}  # since when, with no connection
        self._editing = trio.Lock()
        self._written = 0  # the size of this device's log when mailboxes were last hurried

    @background_task(Activity.DIALLING)
    async def run(self) -> None:
        """Keep in touch with the mailboxes."""
        self._is_running = True
        self._plan()
        await self._dialler.run()

    @provides(Contacts.people_changed)
    def _plan_people(self) -> None:
        """Rooms may be many, and what is shared in them changes only with `_plan_rooms`."""
        self._plan_for(lambda channel: not is_room(channel))

    @provides(Rooms.rooms_changed)
    def _plan_rooms(self, change: RoomsChange) -> None:
        """A room is in the orders, so any change to one may change those."""
        if self.policy.plans:
            self._plan_for(None if change.is_everything else {*change.channels}.__contains__)

    @on_change(ROSTER, ADOPTED, LEADS)
    def _plan(self, _: object = None) -> None:
        self._plan_for(None)

    def _plan_for(self, is_changed: Callable[[bytes], bool] | None) -> None:
        """Plan afresh. Open connections look again at the changed channels; with None, at all."""
        store, people, dialled = self.store, self.contacts.people, self.network.dialled()
        adopted = self._adopted.all if dialled else {}  # a revoked device dials nobody
        with store.read() as snapshot:
            found = plans.find(snapshot, people, dialled, adopted, self._noted.all)
        interest = self.access.interest()
        for key, plan in found.items():
            plans.fill(plan, key, store, people, self.rooms.known, dialled, interest)
        self.policy.replan(found)
        for session in self.replicator.sessions:
            plan = found.get(key := session.peer.device)
            channels = (*(plan.channels if plan else ()), *session.channels)
            self.replicator.reconsider([key], filter(is_changed, channels) if is_changed else None)
        self._dialler.aim({key: plan.endpoints for key, plan in found.items()})
        self._redial()

    def _redial(self) -> None:
        """New orders are given at once, but only once to a mailbox that does not answer."""
        for key in self.policy.plans:
            # An open connection is about to end, which must not count as a failure to answer.
            is_open = key in self.replicator.busy or self.replicator.session(key)
            if self.policy.is_outdated(key) and not is_open:
                self.policy.forget_orders(key)
                self._retry(key)

    @provides(Network.on_resume)
    def _retry_all(self) -> None:
        for key in self.policy.plans:
            self._retry(key)

    def _retry(self, key: bytes) -> None:
        self._awaited.pop(key, None)
        self._dialler.retry(key)

    @on_append()
    def _hurry(self, _: set[Run]) -> None:
        """A write of our own is a reason to try now."""
        logs = self.store.logs
        if self.policy.plans and (latest := logs.latest.get(logs.own)):
            if latest.size != self._written:
                for key in self.policy.plans:
                    self._dialler.hurry(key)
            self._written = latest.size

    @provides(MailboxReplicator.on_welcome)
    def _welcomed(self) -> None:
        self._publish.wake()

    @reacts_to(ADOPTED)
    async def _publish(self, _: object) -> None:
        """A mailbox enters the roster once it has admitted the owner."""
        async with self._editing:
            with self.store.read() as snapshot:
                _, listed = roster_of(snapshot, self.store.me)
            posts: list[Post] = []
            for key, endpoints, _ in (address.lead for address in self._adopted.vouched().values()):
                fits = key in listed or len(listed) + len(posts) < MAX_MAILBOXES
                if fits and self._role(key) is Role.TENANT and listed.get(key) != endpoints:
                    posts.append(listing(self.store.me, key, endpoints))
            await self.store.write(*posts)

    def _role(self, key: bytes) -> Role | None:
        welcome = self.policy.welcomes.get(key)
        return welcome and welcome.role

    @provides(Identity.with_leads)
    def _with_leads(self, link: Link) -> Link:
        with self.store.read() as snapshot:
            serial, listed = roster_of(snapshot, self.store.me)
        leads, room = list[Lead](), _LINK_CHARACTERS
        for key, endpoints in listed.items():
            if (room := room - sum(map(len, endpoints))) >= 0:
                secret = plans.pass_secret(self.store, key)
                pass_ = make_pass(secret, link.invite) if link.invite else b""
                leads.append(Lead(key, endpoints, pass_))
        return replace(link, mailboxes=tuple(leads), serial=serial if leads else 0)

    @provides(Identity.noting_leads)
    def _noting_leads(self, link: Link) -> list[Post]:
        addresses = tuple(map(MailboxAddress.of, link.mailboxes))
        noted = LinkedMailboxes(serial=link.serial, ways=addresses)
        return [self._noted.post(link.certificate.address, noted)] if link.mailboxes else []

    @provides(Deliveries.held)
    def _held(self, snapshot: Snapshot, events: Sequence[Event]) -> set[bytes]:
        holders = self.policy.holders
        stored = filter(holders.have, events) if holders.are_any else ()
        return {event.id for event in stored if self.replicator.has_files_of(snapshot, event)}

    @operation("POST /mailboxes", HOST, id="use_mailbox", body="Adopting")
    async def use(self, link: str) -> Mailbox:
        """Adopt a mailbox by its link. If it cannot be reached now, it is pending until it can."""
        parsed = Link.parse(link, "mailbox")
        assert parsed.invite
        invite = tickets.check_fresh(parsed.invite, tickets.now_of(self.store))
        lead = parsed.mailboxes[0]._replace(pass_=invite.ticket)
        address, key = MailboxAddress.of(lead), lead.key
        if not address.endpoints:
            raise Invalid("this link has no address: ask for one made with --advertise")
        async with self._editing:
            before = self._adopted.all.get(address.key)
            if not before and len(self._adopted.all) >= MAX_MAILBOXES:
                raise Conflict(f"an owner uses at most {MAX_MAILBOXES}: `kith mailbox drop` one")
            await self.store.write(self._adopted.post(address.key, address))
        self._retry(key)
        await self.sync()
        mailbox = self._describe(key_named(list(self.policy.plans), to_did(key), "mailbox", "list"))
        if mailbox.state == "refused":
            await self.store.write(self._adopted.post(address.key, before))
            raise Forbidden("that mailbox's link is used up or has expired: ask for a new one")
        return mailbox

    @operation("DELETE /mailboxes/{mailbox}", HOST, id="drop_mailbox")
    async def drop(self, mailbox: str) -> Mailbox:
        """Stop using a mailbox, given its id or a prefix of that.

        If it can be reached, it is first given the new roster, so that contacts stop too.
        """
        self._plan()
        own = [key for key, plan in self.policy.plans.items() if plan.adopted]
        key = key_named(own, mailbox, "mailbox of yours", "list")
        described, unlisting = self._describe(key), listing(self.store.me, key, ())
        async with self._editing:
            # If this is cut short, `_publish` lists the mailbox again, now or at the next start.
            self._publish.wake()
            await self.store.write(unlisting)
            with trio.move_on_after(_STALL_SECONDS):
                await self._until_synced(lambda: True, [key])
            await self.store.write(self._adopted.post(key.hex(), None))
        return described

    @operation("POST /mailboxes/sync", HOST)
    async def sync(self) -> Page[Mailbox]:
        """Wait until each mailbox in reach has been given and has given all that it can."""
        with trio.move_on_after(_SYNC_SECONDS):
            await self._until_synced(lambda: self.store.settled and self.files.idle)
        return self.list()

    async def _until_synced(
        self, is_quiet: Callable[[], bool], keys: Sequence[bytes] | None = None
    ) -> None:
        calm, seen, since = 0, None, 0.0
        while self._is_running and self.policy.plans and not self.replicator.paused:
            known = [key for key in keys or self.policy.plans if key in self.policy.plans]
            calm = calm + 1 if is_quiet() and all(map(self._is_done, known)) else 0
            if seen != (seen := self.replicator.received):
                since = trio.current_time()
            stall = max(map(self._patience, known), default=0)
            if calm >= _CALM_POLLS or trio.current_time() > since + stall:
                return
            await trio.sleep(_POLL_SECONDS)

    def _is_done(self, key: bytes) -> bool:
        if self.policy.is_outdated(key) or key in self.replicator.busy:
            return False
        if session := self.replicator.session(key):
            self._awaited.pop(key, None)
        if session or not self._dialler.may_answer(key):
            return not session or session.idle
        # However often a command asks, it waits only once for one that is silent.
        now = trio.current_time()
        return now > self._awaited.setdefault(key, now) + self._patience(key)

    def _patience(self, key: bytes) -> float:
        is_relayed = any(map(Relayed.parse, self.policy.plans[key].endpoints))
        return _RELAYED_SECONDS if is_relayed else _STALL_SECONDS

    def _describe(self, key: bytes) -> Mailbox:
        plan, session, role = self.policy.plans[key], self.replicator.session(key), self._role(key)
        with self.store.read() as snapshot:
            is_listed = key in roster_of(snapshot, self.store.me)[1]
        if role is Role.REFUSED or (plan.adopted and role is Role.GUEST):
            state = "refused"
        elif session:
            state = "synced" if self._is_done(key) else "syncing"
        else:
            state = "pending" if plan.adopted and not is_listed else "offline"
        welcome = self.policy.welcomes[key] if plan.adopted and role is Role.TENANT else None
        error = self._dialler.targets[key].error
        if session:
            own = self.store.logs.runs_of(self.store.logs.own)
            is_full = key in self.replicator.refusing or any(map(session.refuses, own))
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
        page = page_of(sorted(self.policy.plans, key=to_did), to_did, after, limit)
        return Page(items=[*map(self._describe, page.items)], next=page.next)

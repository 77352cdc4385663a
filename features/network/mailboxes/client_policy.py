"""The policy under which a node replicates with mailboxes.

A mailbox is trusted with nothing. What it brings counts against the limits of its author, as if
that author had brought it.
"""

from collections.abc import Iterable

from ....base.errors import Unavailable
from ....crypto import to_did
from ....store import Batch, Channel, Kind, Run, Store
from ....store.channels import PUBLISHED, is_room, room_of
from ....store.log import LogReader, Quota
from ....sync import Peer, Policy, Standing
from ...contract import Service
from ...core.access import CONTACT_QUOTA, REMOVED_QUOTA, STRANGER_PUBLIC_QUOTA, Access
from ...core.contacts import Contacts, Trust
from ...core.rooms import DeliveredCounts, Rooms
from .orders import Welcome
from .plans import MailboxPlan

_NONE = Quota(0, 0)


class MailboxClientPolicy(Policy, Service):
    """Shares with each mailbox what its plan says, once it has been given that plan's orders."""

    def __init__(self, store: Store, contacts: Contacts, rooms: Rooms, access: Access) -> None:
        self._store, self._contacts, self._rooms, self._access = store, contacts, rooms, access
        self.plans: dict[bytes, MailboxPlan] = {}
        self.welcomes: dict[bytes, Welcome] = {}
        self._given: dict[bytes, bytes] = {}  # the digest of the orders that each last got
        self._invited: dict[bytes, str] = {}  # by their public channels
        self.holders = DeliveredCounts(store, "mailed")

    def replan(self, plans: dict[bytes, MailboxPlan]) -> None:
        self.plans = plans
        self.welcomes = {key: each for key, each in self.welcomes.items() if key in plans}
        self._given = {key: each for key, each in self._given.items() if key in plans}

    def give_orders(self, key: bytes) -> MailboxPlan:
        """The plan for a mailbox, whose orders count as given from now on."""
        if (plan := self.plans.get(key)) is None:
            raise Unavailable("that is not one of the mailboxes in use")
        self._given[key] = plan.digest
        return plan

    def note_welcome(self, key: bytes, welcome: Welcome) -> None:
        self.welcomes[key] = welcome
        invited = (to_did(owner) for each in self.welcomes.values() for owner in each.invited)
        self._invited = {Channel.public(owner).id: owner for owner in invited}

    def is_outdated(self, key: bytes) -> bool:
        """Whether a mailbox's orders have changed since it was given them."""
        return key in self._given and self._given[key] != self.plans[key].digest

    def forget_orders(self, key: bytes) -> None:
        del self._given[key]
        self.welcomes.pop(key, None)

    def _ordered(self, peer: Peer) -> MailboxPlan | None:
        """The mailbox's plan, if it has been given that plan's orders."""
        plan = self.plans.get(peer.device)
        return plan if plan and plan.digest == self._given.get(peer.device) else None

    def standing(self, peer: Peer) -> Standing:
        return Standing.FRIEND if self._ordered(peer) else Standing.REFUSED

    def shares(self, peer: Peer, run: Run) -> bool:
        if not (plan := self._ordered(peer)):
            return False
        people = self._contacts.people
        author = people.authors.get(run.log)
        if run.channel[0] == Kind.PUBLIC:
            if (owner := plan.publics.get(run.channel)) is None:
                return bool(plan.adopted) and author is None
            return author in (None, owner) and (
                people.trust(owner) is not Trust.BLOCKED or owner in self._rooms.known.acquaintances
            )
        if run.channel[0] in PUBLISHED:
            return author is not None and author == plan.published.get(run.channel)
        if is_room(run.channel):
            return author in plan.rooms.get(run.channel, ())
        return run.channel in plan.directs and author in (people.me, plan.directs[run.channel])

    def candidates(self, peer: Peer, logs: LogReader) -> Iterable[Run]:
        channels = self.plans[peer.device].channels
        return [run for channel in channels for run in logs.runs_in(channel)]

    def _owner(self, peer: Peer, run: Run) -> str | None:
        plan, author = self.plans.get(peer.device), self._contacts.people.authors.get(run.log)
        return author or (plan and plan.publics.get(run.channel)) or self._invited.get(run.channel)

    def quota(self, peer: Peer, run: Run) -> Quota:
        access, owner = self._access, self._owner(peer, run)
        if owner is None:
            return _NONE if access.is_full else STRANGER_PUBLIC_QUOTA
        is_known = run.log in self._contacts.people.authors
        if not is_known and not access.has_place(
            owner, run.log, lambda: run.channel in self._invited
        ):
            return _NONE
        if access.has_had_share(owner):
            return _NONE
        if not is_room(run.channel):
            return access.quota_from(owner, run, lambda: False)
        held = self._rooms.known.rooms.get(room_of(run.channel))
        roster = held and held.roster
        is_out = roster and owner not in roster.members and owner in roster.outsiders
        is_removed = roster and is_out and not roster.has_left(owner)
        return REMOVED_QUOTA if is_removed and owner != self._store.me else CONTACT_QUOTA

    def vet(self, peer: Peer, batch: Batch) -> None:
        if (run := batch.run).log not in self._contacts.people.authors:
            self._access.admit(batch, self.quota(peer, run), lambda: run.channel in self._invited)

    def heard(self, peer: Peer, run: Run, count: int) -> None:
        is_ours = self._contacts.people.authors.get(run.log) == self._store.me
        if is_ours and run.channel[0] in (Kind.DIRECT, Kind.ROOM, Kind.CHAT):
            self.holders.heard(run, count)

    def may_have(self, peer: Peer, channels: set[bytes]) -> bool:
        plan = self.plans.get(peer.device)
        return plan is not None and any(map(plan.has, channels))

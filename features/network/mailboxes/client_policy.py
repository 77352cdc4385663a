"""The policy under which a node replicates with mailboxes.

A mailbox is trusted with nothing. What it brings counts against the limits of its author, as if
that author had brought it.
"""

from collections.abc import Iterable

from ....store import Batch, Kind, Run, Store
from ....store.channels import PUBLISHED, is_room, room_of
from ....store.log import LogReader, Quota
from ....sync import Peer, Policy, Standing
from ...core.access import Access
from ...core.access.access import CONTACT_QUOTA, REMOVED_QUOTA, STRANGER_PUBLIC_QUOTA
from ...core.contacts import Contacts, Trust
from ...core.rooms import DeliveredCounts, Rooms
from .orders import Welcome
from .plans import Plan

_NONE = Quota(0, 0)


class MailboxClientPolicy(Policy):
    def __init__(self, store: Store, contacts: Contacts, rooms: Rooms, access: Access) -> None:
        self._store, self._contacts, self._rooms, self._access = store, contacts, rooms, access
        self.plans: dict[bytes, Plan] = {}
        self.welcomes: dict[bytes, Welcome] = {}
        self.given: dict[bytes, bytes] = {}  # the digest of the orders that each last got
        self.invited: dict[bytes, str] = {}  # by their public channels
        self.holders = DeliveredCounts(store, "mailed")

    def standing(self, peer: Peer) -> Standing:
        plan = self.plans.get(peer.device)
        is_current = plan and plan.digest == self.given.get(peer.device)
        return Standing.FRIEND if is_current else Standing.REFUSED

    def shares(self, peer: Peer, run: Run) -> bool:
        people, plan = self._contacts.people, self.plans.get(peer.device)
        if not plan or plan.digest != self.given.get(peer.device):
            return False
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
        plan = self.plans[peer.device]
        channels = (*plan.publics, *plan.directs, *plan.rooms, *plan.published)
        return [run for channel in channels for run in logs.runs_in(channel)]

    def _owner(self, peer: Peer, run: Run) -> str | None:
        plan, author = self.plans.get(peer.device), self._contacts.people.authors.get(run.log)
        return author or (plan and plan.publics.get(run.channel)) or self.invited.get(run.channel)

    def _is_invited(self, run: Run) -> bool:
        return run.channel in self.invited

    def quota(self, peer: Peer, run: Run) -> Quota:
        access, owner = self._access, self._owner(peer, run)
        if owner is None:
            return _NONE if access.is_full else STRANGER_PUBLIC_QUOTA
        is_known = run.log in self._contacts.people.authors
        if not is_known and not access.has_place(owner, run.log, lambda: self._is_invited(run)):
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
            self._access.admit(batch, self.quota(peer, run), lambda: self._is_invited(run))

    def heard(self, peer: Peer, run: Run, count: int) -> None:
        is_ours = self._contacts.people.authors.get(run.log) == self._store.me
        if is_ours and run.channel[0] in (Kind.DIRECT, Kind.ROOM, Kind.CHAT):
            self.holders.heard(run, count)

    def may_have(self, peer: Peer, channels: set[bytes]) -> bool:
        plan = self.plans.get(peer.device)
        return plan is not None and any(map(plan.has, channels))

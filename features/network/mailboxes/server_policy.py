"""The policy under which a mailbox replicates, and the accounts that its quotas rest on."""

from collections import Counter
from collections.abc import Callable, Iterable

from ....store import Kind, Logs, Run
from ....store.channels import FOR_FRIENDS, PUBLISHED, is_room
from ....store.log import LogReader, Quota
from ....sync import Peer, Policy, Standing
from ...core.access import STRANGER_PUBLIC_QUOTA, STRANGER_QUOTA
from .registry import Registry, RunRules

# What an entry and a run cost beyond their records: hashes of the tree, and a head.
ENTRY_COST, RUN_COST = 256, 1024
# One guest may fill this part of a tenant's quota.
_GUEST_SHARE = 2
# A device that was told of less room than this is told again when some is freed.
_SHORT_BYTES = 64 << 20
# Past the quota, in a tenant's public channel, so that a full mailbox still hears of one.
_REVOCATION_BYTES = 256 << 10
_NONE = Quota(0, 0)


class Accounts:
    """How many bytes are held at each tenant's cost.

    Strangers are bounded by number and size instead, so they cannot use up a quota.
    """

    def __init__(self, registry: Registry) -> None:
        self._quotas = registry.ledger.tenants
        self.used, self._by_author = Counter[bytes](), Counter[bytes]()
        self._charges: dict[Run | bytes, tuple[bytes, bytes, int]] = {}

    def charge(self, item: Run | bytes, rules: RunRules | None, cost: int) -> None:
        """Set what a run or a file costs."""
        if old := self._charges.pop(item, None):
            self._add(old[0], old[1], -old[2])
        if rules and cost and not rules.is_strangers:
            self._charges[item] = rules.payer, rules.author, cost
            self._add(rules.payer, rules.author, cost)

    def _add(self, payer: bytes, author: bytes, cost: int) -> None:
        for counter, key in ((self.used, payer), (self._by_author, payer + author)):
            counter[key] += cost
            if not counter[key]:
                del counter[key]

    def left(self, rules: RunRules, spare: int = 0) -> int:
        if rules.is_strangers:
            return 0
        quota = self._quotas[rules.payer] + spare
        share = quota if rules.author == rules.payer else quota // _GUEST_SHARE
        theirs = self._by_author[rules.payer + rules.author]
        return max(0, min(quota - self.used[rules.payer], share - theirs))


class MailboxServerPolicy(Policy):
    """Takes a run only from its author and within the payer's quota. Serves it to its readers."""

    def __init__(
        self, registry: Registry, logs: Logs, on_heard: Callable[[bytes, Run], None]
    ) -> None:
        """`on_heard` is called when a device has stated what it holds of a run."""
        self._registry, self._logs, self._on_heard = registry, logs, on_heard
        self.accounts = Accounts(registry)
        self._short = set[bytes]()  # the devices that were told of little room

    def take_short(self) -> set[bytes]:
        """The devices that were told of little room since this was last called."""
        short, self._short = self._short, set[bytes]()
        return short

    def count(self, runs: Iterable[Run]) -> None:
        for run in runs:
            head = self._logs.head(run)
            cost = head.count and RUN_COST + head.taken + ENTRY_COST * head.count
            self.accounts.charge(run, self._registry.rules(run), cost)

    def standing(self, peer: Peer) -> Standing:
        registry, owner = self._registry, self._registry.authors.get(peer.device)
        if (
            not owner
            or not registry.is_welcome(owner)
            or owner + peer.device in registry.ledger.revoked
        ):
            return Standing.REFUSED
        return Standing.GUEST if registry.is_stranger(owner) else Standing.FRIEND

    def shares(self, peer: Peer, run: Run) -> bool:
        return self._registry.may_read(peer.device, run)

    def candidates(self, peer: Peer, logs: LogReader) -> Iterable[Run]:
        registry, owner = self._registry, self._registry.authors[peer.device]
        around = {owner, *registry.guests.get(owner, ()), *registry.hosts.get(owner, ())}
        around.update(registry.parties[owner].named)
        runs = (run for log in registry.logs_of(around) for run in logs.runs_of(log))
        # Certificates first.
        return sorted(runs, key=lambda run: run.channel)

    def audience(self, run: Run) -> Iterable[bytes]:
        rules = self._registry.rules(run)
        return self._registry.logs_of(rules.readers) if rules else ()

    def quota(self, peer: Peer, run: Run) -> Quota:
        registry, rules = self._registry, self._registry.rules(run)
        if not rules or registry.authors.get(peer.device) != rules.author:
            return _NONE
        party, is_public = registry.parties[rules.author], run.channel[0] == Kind.PUBLIC
        # Entries for a room or for friends come only with the orders that say who those are.
        speaks = party.speakers.get(run.log) is party.orders.get(peer.device)
        if (is_room(run.channel) or run.channel[0] in FOR_FRIENDS) and not speaks:
            return _NONE
        if rules.is_strangers:
            return STRANGER_PUBLIC_QUOTA if is_public else STRANGER_QUOTA
        spare = _REVOCATION_BYTES if is_public and rules.author == rules.payer else 0
        head, left = self._logs.head(run), self.accounts.left(rules, spare)
        if run.channel[0] in PUBLISHED:
            # Posts are never freed, so half stays for mail and revocations. Runs share the rest.
            reserved = registry.ledger.tenants[rules.payer] // 2
            left = self.accounts.left(rules, -reserved) // len(PUBLISHED)
        if left < _SHORT_BYTES:
            self._short.add(peer.device)
        return Quota(head.count + left // ENTRY_COST, head.taken + left)

    def heard(self, peer: Peer, run: Run, count: int) -> None:
        self._on_heard(peer.device, run)

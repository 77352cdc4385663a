"""The policy under which a mailbox replicates, and the accounts that its quotas rest on."""

from collections import Counter
from collections.abc import Callable, Iterable

from ....store import Kind, Logs, Run
from ....store.channels import FOR_FRIENDS, PUBLISHED, is_room
from ....store.log import LogReader, Quota
from ....sync import Peer, Policy, Standing
from ...core.access.access import STRANGER_PUBLIC_QUOTA, STRANGER_QUOTA
from .book import Book, Terms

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
    """Strangers are bounded by number and size instead, so they cannot use up a quota."""

    def __init__(self, book: Book) -> None:
        self._quotas = book.ledger.tenants
        self.used, self._by_author = Counter[bytes](), Counter[bytes]()
        self._charges: dict[Run | bytes, tuple[bytes, bytes, int]] = {}

    def charge(self, item: Run | bytes, terms: Terms | None, cost: int) -> None:
        """Set what a run or a file costs."""
        if old := self._charges.pop(item, None):
            self._add(old[0], old[1], -old[2])
        if terms and cost and not terms.is_strangers:
            self._charges[item] = terms.payer, terms.author, cost
            self._add(terms.payer, terms.author, cost)

    def _add(self, payer: bytes, author: bytes, cost: int) -> None:
        for counter, key in ((self.used, payer), (self._by_author, payer + author)):
            counter[key] += cost
            if not counter[key]:
                del counter[key]

    def left(self, terms: Terms, spare: int = 0) -> int:
        if terms.is_strangers:
            return 0
        quota = self._quotas[terms.payer] + spare
        share = quota if terms.author == terms.payer else quota // _GUEST_SHARE
        theirs = self._by_author[terms.payer + terms.author]
        return max(0, min(quota - self.used[terms.payer], share - theirs))


class MailboxServerPolicy(Policy):
    def __init__(self, book: Book, logs: Logs) -> None:
        self._book, self._logs = book, logs
        self.accounts, self.short = Accounts(book), set[bytes]()
        self.on_heard: Callable[[bytes, Run], None] = lambda device, run: None
        self.count(logs.heads)
        # First, so that no statement of room is made from old figures.
        logs.listeners.insert(0, self.count)

    def count(self, runs: Iterable[Run]) -> None:
        for run in runs:
            head = self._logs.head(run)
            cost = head.count and RUN_COST + head.taken + ENTRY_COST * head.count
            self.accounts.charge(run, self._book.terms(run), cost)

    def standing(self, peer: Peer) -> Standing:
        book, owner = self._book, self._book.authors.get(peer.device)
        if not owner or not book.is_welcome(owner) or owner + peer.device in book.ledger.revoked:
            return Standing.REFUSED
        return Standing.GUEST if book.is_stranger(owner) else Standing.FRIEND

    def shares(self, peer: Peer, run: Run) -> bool:
        return self._book.may_read(peer.device, run)

    def candidates(self, peer: Peer, logs: LogReader) -> Iterable[Run]:
        book, owner = self._book, self._book.authors[peer.device]
        around = {owner, *book.guests.get(owner, ()), *book.hosts.get(owner, ())}
        around.update(book.parties[owner].named)
        runs = (run for log in book.logs_of(around) for run in logs.runs_of(log))
        # Certificates first.
        return sorted(runs, key=lambda run: run.channel)

    def audience(self, run: Run) -> Iterable[bytes]:
        terms = self._book.terms(run)
        return self._book.logs_of(terms.readers) if terms else ()

    def quota(self, peer: Peer, run: Run) -> Quota:
        book, terms = self._book, self._book.terms(run)
        if not terms or book.authors.get(peer.device) != terms.author:
            return _NONE
        party, is_public = book.parties[terms.author], run.channel[0] == Kind.PUBLIC
        # Entries for a room or for friends come only with the orders that say who those are.
        speaks = party.speakers.get(run.log) is party.orders.get(peer.device)
        if (is_room(run.channel) or run.channel[0] in FOR_FRIENDS) and not speaks:
            return _NONE
        if terms.is_strangers:
            return STRANGER_PUBLIC_QUOTA if is_public else STRANGER_QUOTA
        spare = _REVOCATION_BYTES if is_public and terms.author == terms.payer else 0
        head, left = self._logs.head(run), self.accounts.left(terms, spare)
        if run.channel[0] in PUBLISHED:
            # Posts are never freed, so half stays for mail and revocations. Runs share the rest.
            reserved = book.ledger.tenants[terms.payer] // 2
            left = self.accounts.left(terms, -reserved) // len(PUBLISHED)
        if left < _SHORT_BYTES:
            self.short.add(peer.device)
        return Quota(head.count + left // ENTRY_COST, head.taken + left)

    def heard(self, peer: Peer, run: Run, count: int) -> None:
        self.on_heard(peer.device, run)

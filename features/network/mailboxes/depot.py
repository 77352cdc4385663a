"""A mailbox at work: logs of its own under a key of its own, apart from its host's."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import trio

from ....base.errors import Forbidden, KithError
from ....base.files import reporting
from ....store import Logs, Run
from ....store.log import Mender
from ....sync import Connection, Healer, Replicator
from .book import Book
from .door import Door
from .ledger import Ledger
from .orders import MAX_BYTES, Role, Welcome
from .parcels import Parcels
from .server_policy import MailboxServerPolicy
from .sweeper import Sweeper

# Between sweeps, so that one commit frees many deliveries.
_PAUSE_SECONDS = 0.5
# Between looks at what expires by the clock.
_REVIEW_SECONDS = 3600

logger = logging.getLogger("kithmesh.mailbox")


class Depot(Replicator):
    def __init__(
        self, directory: Path, stack: ExitStack, now: Callable[[], int], beside: Replicator
    ) -> None:
        with reporting(directory):
            for each in (directory, directory / "files"):
                each.mkdir(mode=0o700, exist_ok=True)
        with ExitStack() as opening:
            logs = opening.enter_context(Logs(directory / "logs.mdb"))
            self.ledger = opening.enter_context(closing(Ledger(directory / "ledger.mdb")))
            self.book = Book(self.ledger, now)
            stack.push(opening.pop_all())
        self.keeper = MailboxServerPolicy(self.book, logs)
        self._sweeper = Sweeper(self.book, logs, lambda owner: self.apply(self.book.index(owner)))
        logs.listeners.append(self._grown)
        super().__init__(logs, self.keeper, beside)
        self.mender = Mender(logs)
        self._door = Door(self.book, self._is_collected)
        self._parcels = Parcels(directory / "files", self.book, self.keeper.accounts, self)
        self.keeper.on_heard = self._heard
        self._sweeper.take_revocations(logs.heads)

    async def prelude(self, connection: Connection) -> None:
        data, concerned = await connection.receive(MAX_BYTES), set[bytes]()
        try:
            orders = self._door.enter(connection.device, data, concerned)
        finally:
            self.apply(concerned)
        await self.ledger.save()
        await connection.send(self._welcome(orders and orders.owner).encode())
        if not orders:
            raise Forbidden("the caller has no place at this mailbox")

    def _welcome(self, owner: bytes | None) -> Welcome:
        if not owner or owner not in self.ledger.tenants:
            return Welcome(Role.GUEST if owner else Role.REFUSED)
        invited = frozenset(each for each, visit in self.book.visits[owner].items() if visit.pass_)
        used = self.keeper.accounts.used[owner]
        return Welcome(Role.TENANT, used, self.ledger.tenants[owner], invited)

    def apply(self, concerned: set[bytes]) -> None:
        """The book has changed for these owners."""
        book = self.book
        if not concerned:
            return
        logs, book.lapsed = [*book.logs_of(concerned), *book.lapsed], set()
        for owner in concerned:
            if owner in book.parties and not book.is_welcome(owner):
                book.forget(owner)
        runs = [run for log in logs for run in self.logs.runs_of(log)]
        self.keeper.count(runs)
        self._sweeper.due.update(runs)
        self._parcels.review({*logs})
        self.reconsider(logs)

    async def evict(self, tenant: bytes) -> None:
        self.ledger.tenants.remove([tenant])
        for visitor in list(self.book.visits[tenant]):
            self.book.set_visit(tenant, visitor, None)
        self.apply(self.book.index(tenant))
        await self.ledger.save()
        await self._sweep()

    def _grown(self, runs: set[Run]) -> None:
        self._sweeper.due |= runs
        self._sweeper.take_revocations(runs)

    def _heard(self, device: bytes, run: Run) -> None:
        session = self.session(device)
        if device != run.log and session and (holdings := session.holdings(run)):
            self._sweeper.heard(device, run, holdings)

    def _is_collected(self, tenant: bytes, visitor: bytes) -> bool:
        book, holdings = self.book, self._sweeper.holdings
        runs = (run for log in book.logs_of([visitor]) for run in self.logs.runs_of(log))
        return all(
            any(
                holdings[run].get(d, 0) >= self.logs.head(run).count for d in book.logs_of([tenant])
            )
            for run in runs
            if (terms := book.terms(run)) and tenant in terms.readers
        )

    async def _sweep(self) -> None:
        is_due = self._sweeper.due or self._parcels.due
        # Files first, since deleting them needs no free space.
        self._parcels.sweep()
        await self._sweeper.sweep()
        await self.ledger.save()
        if is_due and self.keeper.short:
            short, self.keeper.short = self.keeper.short, set()
            self.reconsider(short)

    async def run(self) -> None:
        healer = Healer(self.mender, [self])
        healer.scrubbers.append(self._parcels.scrub)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(healer.run)
            nursery.start_soon(self._sweep_for_ever)

    async def _sweep_for_ever(self) -> None:
        reviewed, said = trio.current_time(), None
        while True:
            await trio.sleep(_PAUSE_SECONDS)
            if trio.current_time() > reviewed + _REVIEW_SECONDS:
                reviewed = trio.current_time()
                self._parcels.due.update(self.ledger.parcels)
                for tenant in [each for each, visits in self.book.visits.items() if visits]:
                    self.apply(self.book.index(tenant))
            try:
                await self._sweep()
            except KithError as error:
                if str(error) != said:
                    logger.warning("%s", said := str(error))

"""A mailbox at work: logs of its own under a key of its own, apart from its host's."""

import logging
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import trio

from ....base.errors import Forbidden, KithError
from ....base.files import reporting
from ....store import Logs, Run, Store
from ....store.log import Mender
from ....sync import Connection, Healer, Replicator
from ...core.tickets import now_of
from .admission import Admission
from .held_files import HeldFiles
from .ledger import Ledger
from .orders import MAX_BYTES, Role, Welcome
from .registry import Registry
from .server_policy import MailboxServerPolicy
from .sweeper import Sweeper

# Between sweeps, so that one commit frees many deliveries.
_PAUSE_SECONDS = 0.5
# Between looks at what expires by the clock.
_REVIEW_SECONDS = 3600

logger = logging.getLogger("kithmesh.mailbox")


class MailboxServer(Replicator):
    """Admits callers, holds their runs and files, and frees what has been delivered."""

    def __init__(self, directory: Path, host: Store, beside: Replicator) -> None:
        with reporting(directory):
            for each in (directory, directory / "files"):
                each.mkdir(mode=0o700, exist_ok=True)
        with ExitStack() as opening:
            logs = opening.enter_context(Logs(directory / "logs.mdb"))
            self.ledger = opening.enter_context(closing(Ledger(directory / "ledger.mdb")))
            self.registry = Registry(self.ledger, partial(now_of, host))
            host.resources.push(opening.pop_all())
        self._policy = MailboxServerPolicy(self.registry, logs, self._heard)
        self.accounts = self._policy.accounts
        self._policy.count(logs.heads)
        self._sweeper = Sweeper(
            self.registry, logs, lambda owner: self.apply(self.registry.index(owner))
        )
        # Before the replicator's own listener, so that no room is stated from old figures.
        logs.listeners.add(self._grown)
        super().__init__(logs, self._policy, beside)
        self.mender = Mender(logs)
        self._admission = Admission(host, self.registry, self._is_collected)
        self._files = HeldFiles(directory / "files", self.registry, self.accounts, self)
        self.answerers |= self._files.answerers
        self._sweeper.take_revocations(logs.heads)

    async def prelude(self, connection: Connection) -> None:
        data, concerned = await connection.receive(MAX_BYTES), set[bytes]()
        try:
            orders = self._admission.enter(connection.device, data, concerned)
        finally:
            self.apply(concerned)
        await self.ledger.save()
        await connection.send(self._welcome(orders and orders.owner).encode())
        if not orders:
            raise Forbidden("the caller has no place at this mailbox")

    def _welcome(self, owner: bytes | None) -> Welcome:
        if not owner or owner not in self.ledger.tenants:
            return Welcome(Role.GUEST if owner else Role.REFUSED)
        invited = frozenset(
            each for each, visit in self.registry.visits[owner].items() if visit.pass_
        )
        used = self.accounts.used[owner]
        return Welcome(Role.TENANT, used, self.ledger.tenants[owner], invited)

    def apply(self, concerned: set[bytes]) -> None:
        """Act on a change of who may have what, for these owners."""
        registry = self.registry
        if not concerned:
            return
        logs = [*registry.logs_of(concerned), *registry.lapsed]
        registry.lapsed.clear()
        for owner in concerned:
            if owner in registry.parties and not registry.is_welcome(owner):
                registry.forget(owner)
        runs = [run for log in logs for run in self.logs.runs_of(log)]
        self._policy.count(runs)
        self._sweeper.due.update(runs)
        self._files.review({*logs})
        self.reconsider(logs)

    async def evict(self, tenant: bytes) -> None:
        self.ledger.tenants.remove([tenant])
        for visitor in list(self.registry.visits[tenant]):
            self.registry.set_visit(tenant, visitor, None)
        self.apply(self.registry.index(tenant))
        await self.ledger.save()
        await self._sweep()

    def _grown(self, runs: set[Run]) -> None:
        self._policy.count(runs)
        self._sweeper.due.update(runs)
        self._sweeper.take_revocations(runs)

    def _heard(self, device: bytes, run: Run) -> None:
        session = self.session(device)
        if device != run.log and session and (holdings := session.holdings(run)):
            self._sweeper.heard(device, run, holdings)

    def _is_collected(self, tenant: bytes, visitor: bytes) -> bool:
        registry, holdings = self.registry, self._sweeper.holdings
        runs = (run for log in registry.logs_of([visitor]) for run in self.logs.runs_of(log))
        return all(
            any(
                holdings[run].get(d, 0) >= self.logs.head(run).count
                for d in registry.logs_of([tenant])
            )
            for run in runs
            if (rules := registry.rules(run)) and tenant in rules.readers
        )

    async def _sweep(self) -> None:
        is_due = self._sweeper.due or self._files.due
        # Files first, since deleting them needs no free space.
        self._files.sweep()
        await self._sweeper.sweep()
        await self.ledger.save()
        if is_due and (short := self._policy.take_short()):
            self.reconsider(short)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(Healer(self.mender, [self], [self._files.scrub]).run)
            nursery.start_soon(self._sweep_for_ever)

    async def _sweep_for_ever(self) -> None:
        reviewed, said = trio.current_time(), None
        while True:
            await trio.sleep(_PAUSE_SECONDS)
            if trio.current_time() > reviewed + _REVIEW_SECONDS:
                reviewed = trio.current_time()
                self._files.due.update(self.ledger.parcels)
                for tenant in [each for each, visits in self.registry.visits.items() if visits]:
                    self.apply(self.registry.index(tenant))
            try:
                await self._sweep()
            except KithError as error:
                if str(error) != said:
                    logger.warning("%s", said := str(error))

"""Gathering a node's status from its features."""

from dataclasses import dataclass

from ....crypto import to_did
from ....store import Store
from ...contract import Feature, Service, Supervisor, port
from ...core.access import Access
from ...core.contacts import Contacts
from ...core.files import Files, FileServer
from ...core.identity import Identity
from ...core.news import News
from ...network.connections import Network
from ...network.doctor import Repairs
from ..queries import Projections
from .values import Progress, Status


@dataclass(eq=False)
class StatusReport(Service):
    """Answers `Node.status`."""

    store: Store
    supervisor: Supervisor
    identity: Identity
    contacts: Contacts
    access: Access
    files: Files
    file_server: FileServer
    news: News
    network: Network
    repairs: Repairs
    projections: Projections

    @port
    def vault_state(self) -> tuple[bool, bool]:
        """Whether there is a vault, and whether nothing of it may leave for now."""
        return False, False

    def get(self) -> Status:
        store = self.store
        jobs = [*store.jobs, *self.projections.jobs()]
        waiting, skipped = store.engine.unused()
        has_vault, vault_held = self.vault_state()
        return Status(
            address=store.me,
            endpoints=list(self.identity.endpoints),
            paused=self.network.paused,
            peers=self.network.peers(),
            settled=store.settled,
            lag=store.engine.lag,
            waiting=waiting,
            skipped=skipped,
            malformed=store.engine.malformed(),
            damaged=self.repairs.damaged(),
            forked=sorted(map(to_did, store.logs.forked)),
            given_up=sorted(map(to_did, store.logs.given_up)),
            retired=store.logs.is_closed(store.logs.own),
            former=[*map(to_did, store.former)],
            standing_by=store.takeovers.standing_by,
            revoked=self.contacts.is_this_device_revoked,
            requests_full=self.access.is_full,
            served=self.file_server.served,
            fetching=self.files.fetching,
            has_vault=has_vault,
            vault_held=vault_held,
            crashes=self.supervisor.crashes,
            jobs=[Progress(name=job.name, done=job.done, total=job.total) for job in jobs],
            cursor=self.news.cursor,
            opened_cursor=self.news.opened,
        )


FEATURE = Feature("status", services=[StatusReport])

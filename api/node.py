"""The features of one home, wired together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

import trio

from ..base.errors import Unavailable
from ..base.tasks import persisting
from ..crypto import to_did
from ..features.access import Access
from ..features.agents import AgentEngines, Agents, Kit
from ..features.approvals import Approvals, HeldMessages
from ..features.audit import AuditTrail
from ..features.calls import Calls
from ..features.contacts import Contacts
from ..features.devices import Devices
from ..features.documents import Documents
from ..features.duties import Duties
from ..features.explore import Explore
from ..features.files import Files
from ..features.folders import Mirrors, Shares
from ..features.forks import Forks
from ..features.health import Doctor
from ..features.household import Family, Phones, Push, Threads
from ..features.household.alerts import Alerts
from ..features.identity import Identity
from ..features.introductions import Introductions
from ..features.jobs import Jobs, Market, Membership
from ..features.jobs.turn import Kit as JobKit
from ..features.knowledge import Knowledge
from ..features.logs import RawLogs
from ..features.lost_removals import LostRemovals
from ..features.mailboxes import Mailboxes
from ..features.messages import Messages
from ..features.network import Bundles, Network
from ..features.news import News
from ..features.places import Places
from ..features.presence import Presence
from ..features.publishing import Comments, Follows, Posts, Press, Profiles
from ..features.queries import Projections
from ..features.reach import Fleet, Pairings, Reach
from ..features.reactors import Reactors
from ..features.rooms import Rooms
from ..features.streams import Streams
from ..features.tasks import Desk, Functions, Judge, Tasks, Tools
from ..features.teams import TeamLinks, Teams
from ..features.terminals import Terminals
from ..features.vault import Notes, Vault
from ..store import Store
from ..store.backup import back_up
from ..store.log import Damaged
from ..store.ownership import Ownership
from .address import NodeInfo
from .apps import App
from .home import Home
from .kiosk import Kiosk
from .remote import Remote
from .sessions import Sessions
from .status import Progress, Status


class Node:
    """Get one from `open_node`."""

    def __init__(self, store: Store, endpoints: Sequence[str], app: App, home: Home) -> None:
        self.store = store
        self.address = store.me
        self.info: NodeInfo | None = None  # set while the HTTP API is served
        self._home, self.sessions = home, Sessions(home.path)
        Duties(store)
        self.news = News(store)
        self.identity = Identity(store, endpoints)
        self.contacts = Contacts(store, self.identity, self.news)
        self.rooms = Rooms(store, self.identity, self.contacts, self.news)
        self.documents = Documents(store, self.rooms)
        self.logs = RawLogs(store, self.contacts)
        self._access = access = Access(store, self.identity, self.contacts, self.rooms)
        self.network = Network(store, self.identity, self.contacts, self.rooms, access)
        self.bundles = Bundles(store, self.contacts, access, self.network)
        replicator, places = self.network.replicator, Places(store, self.contacts, self.rooms)
        ownership = Ownership(store, home.owner_if_here)
        self.devices = Devices(store, ownership, self.identity, replicator, self.news)
        self._forks = Forks(store, access, replicator, self.news)
        self.files = Files(store, self.contacts, places, access, self.network)
        self.messages = Messages(store, self.contacts, places, self.files, self.news)
        reaching = self.identity, self.contacts, self.rooms, access, self.network
        self.mailboxes = Mailboxes(store, *reaching, self.files, self.messages)
        self.presence = Presence(store, self.contacts, self.network.online)
        self.follows = Follows(store, self.identity, self.contacts, self.rooms, access)
        press = Press(store, self.contacts, self.follows)
        self.posts = Posts(press, self.network, self.mailboxes, self.news)
        self.comments, self.profiles = Comments(press), Profiles(press, self.identity)
        self.audit = audit = AuditTrail(store, self.contacts)
        LostRemovals(store, audit)
        people = self.identity, self.contacts
        self.reach = Reach(store, *people, self.network, audit, home.owner_if_here)
        self.pairings = Pairings(store, *people, self.reach, self.network, audit)
        self.fleet = Fleet(store, self.contacts, self.reach, audit)
        self.doctor = Doctor(
            store,
            self.contacts,
            access,
            self.network,
            self.reach,
            self.mailboxes,
            home.owner_if_here,
        )
        self.introductions = Introductions(store, self.contacts, self.network, audit)
        self.teams = Teams(store, self.contacts, audit)
        self.team_links = TeamLinks(store, self.identity, self.contacts, audit)
        self.kiosk = Kiosk(store, self.identity, self.team_links, audit)
        self.approvals = Approvals(store, self.messages, self.files, audit, self.news)
        HeldMessages(store, self.contacts, self.messages, self.approvals)
        self.tasks = Tasks(store, self.contacts, self.messages, audit)
        self.tools = Tools(store, self.contacts, self.messages, self.presence, audit)
        judge = Judge(store, self.contacts, self.tools, self.approvals)
        parts = self.messages, self.tasks, judge, self.approvals, audit
        self.desk = Desk(store, self.contacts, *parts, self.network.knows_more_of_us)
        self.functions = Functions(app.tools, self.tools, self.desk, self.tasks, self.files, self)
        self.places, self.vault = places, Vault(store, self.contacts, places)
        self.notes, self.plugins = Notes(store, self.vault), self.vault.plugins
        self.shares = Shares(store, places, self.files, self.vault)
        self.mirrors = Mirrors(store, self.contacts, places, self.files, self.vault)
        self.knowledge = Knowledge(store, self.contacts, access, self.network, self.vault)
        self.explore = Explore(press, access, self.network, self.presence, self.knowledge)
        self.approvals.proposed = self.shares.as_file
        self.market = Market(store, self.contacts, self.network.online)
        self.membership = Membership(store, self.contacts, judge, self.market, audit)
        hiring = JobKit._make(getattr(self, name) for name in JobKit._fields)
        self.jobs = Jobs(hiring, self.desk, self.membership, self.knowledge.answers, self.news)
        kit = Kit._make(getattr(self, name) for name in Kit._fields)
        self.agents = Agents(kit)
        self.engines = AgentEngines(kit, self.agents)
        self.knowledge.complete = self.jobs.planner.complete = self.engines.complete
        self.calls = Calls(store, self.contacts, access, self.network, self.messages)
        self.phones = Phones(store, audit)
        self.terminals = Terminals(store, audit, self.phones)
        self.threads = Threads(store, self.engines, self.terminals)
        self.family = Family(store, self.identity, self.phones, self.threads, audit)
        self.push = push = Push(store, self.phones)
        self.remote = Remote(store, audit, push)
        self._alerts = Alerts(
            store, self.contacts, self.rooms, self.news, self.family, self.calls, push
        )
        self.streams = Streams(store, places, self.messages, self.news)
        self.projections = Projections(store, places, self.messages, app.projections)
        self.reactors = Reactors(store, places, self.messages, app.reactors, self)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """All but the network and the engines."""
        async with trio.open_nursery() as nursery:
            await nursery.start(self.store.run)
            with suppress(Damaged):  # it must run, to be healed
                await self.functions.offer()
            for task in (
                self.mailboxes.host.run,
                self.doctor.run,
                self._forks.run,
                self.reactors.run,
                self.desk.run,
                self.functions.run,
                self.mirrors.run,
                self.jobs.keep_time,
                self.calls.run,
                self.threads.run,
                self.push.run,
                self._alerts.run,
            ):
                nursery.start_soon(persisting, task)
            await nursery.start(self.files.run)
            await nursery.start(self.kiosk.run)
            await nursery.start(self.terminals.run)
            task_status.started()

    def login(self) -> str:
        """A link that signs one browser in. Its code is in the fragment, which is never sent."""
        if not self.info:
            raise Unavailable("this node serves no HTTP: open it with `api`")
        return f"{self.info.api}/#/login/{self.sessions.new_code()}"

    def phrase(self) -> str | None:
        owner = self._home.owner_if_here()
        return owner and owner.phrase

    def back_up(self) -> AsyncIterator[bytes]:
        """The pieces of a file that `restore` reads, given the recovery phrase."""
        return back_up(self.store)

    def status(self) -> Status:
        store = self.store
        jobs = [*store.jobs, *self.projections.jobs()]
        waiting, skipped = store.engine.unused()
        return Status(
            address=self.address,
            endpoints=list(self.identity.endpoints),
            paused=self.network.paused,
            peers=self.network.peers(),
            settled=store.settled,
            lag=store.engine.lag,
            waiting=waiting,
            skipped=skipped,
            malformed=store.engine.malformed(),
            damaged=self.doctor.damaged(),
            forked=self.logs.forked(),
            given_up=sorted(map(to_did, store.logs.given_up)),
            retired=store.logs.is_closed(store.logs.own),
            former=[*map(to_did, store.former)],
            standing_by=store.takeovers.standing_by,
            revoked=(self.address, store.logs.own) in self.contacts.people.revoked,
            requests_full=self._access.is_full,
            served=self.files.served,
            fetching=self.files.fetching,
            has_vault=self.vault.settings.current is not None,
            vault_held=self.vault.settings.is_held,
            jobs=[Progress(name=job.name, done=job.done, total=job.total) for job in jobs],
            cursor=self.news.cursor,
            opened_cursor=self.news.opened,
        )

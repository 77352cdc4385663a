"""A node's connections to mailboxes: giving its orders, and leaving its files."""

from functools import partial

import trio

from ....base import cbor
from ....base.errors import Forbidden, KithError
from ....base.tasks import background
from ....store import Event, Snapshot, Store
from ....store.channels import time_of
from ....sync import Connection, Questions, Replicator
from ...contract import Service, port, provides
from ...core import tickets
from ...core.files import Files, FileServer, MayHave
from ...core.peers import Peers
from .client_policy import MailboxClientPolicy
from .orders import FILE_SECONDS, GOT, MAX_NAMED, OFFER, Role, Welcome

_RECORDS = "mailed files"
_MAX_WELCOME = 4096
# A file that found no room is offered again after this long.
_RETRY_SECONDS = 10


class MailboxReplicator(Replicator, Service):
    """Replicates the node's own logs with the mailboxes that it dials."""

    def __init__(
        self,
        store: Store,
        policy: MailboxClientPolicy,
        files: Files,
        server: FileServer,
        peers: Peers,
    ) -> None:
        super().__init__(store.logs, policy, peers, answerers=server.answerers(policy.may_have))
        self._store, self._policy, self._files = store, policy, files
        self.busy: set[bytes] = set()  # the mailboxes with which files are being settled
        self.refusing: set[bytes] = set()  # and those that had no room for one

    @port
    def on_welcome(self) -> None:
        """Called when a mailbox has answered this device's orders."""

    @provides(Files.other_sources)
    def _as_source(self) -> tuple[Replicator, MayHave]:
        return self, self._policy.may_have

    async def prelude(self, connection: Connection) -> None:
        plan = self._policy.give_orders(key := connection.device)
        await connection.send(plan.orders)
        welcome = Welcome.decode(await connection.receive(_MAX_WELCOME))
        self._policy.note_welcome(key, welcome if plan.adopted else Welcome(welcome.role))
        self.on_welcome()
        if welcome.role is Role.REFUSED:
            raise Forbidden("the mailbox is not taking this owner's mail")

    async def replicate(self, connection: Connection, *, dialled: bool) -> None:
        key = connection.device
        self.busy.add(key)
        try:
            async with background() as nursery:
                nursery.start_soon(self._settle_files, key)
                await super().replicate(connection, dialled=dialled)
        finally:
            self.busy.discard(key)

    def has_files_of(self, snapshot: Snapshot, event: Event) -> bool:
        """Whether some mailbox has taken each of the event's files."""
        names = (each.id + event.channel for each in event.attachments)
        return all(_is_noted(name, snapshot) for name in names)

    async def _settle_files(self, key: bytes) -> None:
        await self.connections.until(lambda: self.questions_to(key))
        questions, done = self.questions_to(key), set[bytes]()
        assert questions
        while True:
            self.busy.add(key)
            self.refusing.discard(key)
            version = self._files.changes
            try:
                await self._tell(questions, done)
            except KithError:
                self.refusing.add(key)
            if version == self._files.changes:
                self.busy.discard(key)
                with trio.move_on_after(_RETRY_SECONDS if key in self.refusing else float("inf")):
                    await self._files.changed.wait()

    async def _tell(self, questions: Questions, done: set[bytes]) -> None:
        """Say which recent files have come, and offer those that this device has attached."""
        store, got, offers = self._store, set[bytes](), dict[bytes, bytes]()
        oldest = tickets.now_of(store) - FILE_SECONDS
        with store.read() as snapshot:
            for id, blob in store.blobs.held.items():
                for event in snapshot.timeline.attaching(id) if blob.is_whole else ():
                    is_recent = time_of(event.sent_at).timestamp() > oldest
                    if not is_recent or not self._policy.may_have(questions.peer, {event.channel}):
                        continue
                    if event.log != store.logs.own:
                        got.add(id)
                    elif (name := id + event.channel) not in done:
                        _, root, size, *_ = blob.attachment
                        offers[name] = cbor.encode([id, root, size, event.channel])
        news = sorted(got - done)
        for start in range(0, len(news), MAX_NAMED):
            await questions.ask(GOT, cbor.encode(news[start : start + MAX_NAMED]))
        done |= got
        for name, offer in offers.items():
            if await questions.ask(OFFER, offer) is None:
                self.refusing.add(questions.peer.device)
            else:
                with store.read() as snapshot:
                    is_noted = _is_noted(name, snapshot)
                if not is_noted:  # each connection offers them all again
                    await store.engine.edit(partial(_note, name))
                done.add(name)


def _is_noted(name: bytes, snapshot: Snapshot) -> bool:
    return snapshot.records(_RECORDS).get(name) is not None


def _note(name: bytes, snapshot: Snapshot) -> None:
    snapshot.records(_RECORDS).put(name, b"")

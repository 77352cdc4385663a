"""A node's connections to mailboxes: giving its orders, and leaving its files."""

from collections.abc import Callable
from functools import partial

import trio

from ....base import cbor
from ....base.errors import Forbidden, KithError, Unavailable
from ....base.tasks import background
from ....crypto import to_did
from ....store import Channel, Event, Snapshot, Store
from ....store.channels import time_of
from ....sync import Connection, Questions, Replicator
from ...core import tickets
from ...core.files import Files
from .client_policy import MailboxClientPolicy
from .orders import FILE_SECONDS, GOT, MAX_NAMED, OFFER, Role, Welcome

_RECORDS = "mailed files"
_MAX_WELCOME = 4096
# A file that found no room is offered again after this long.
_RETRY_SECONDS = 10


class MailboxReplicator(Replicator):
    def __init__(
        self, store: Store, errand: MailboxClientPolicy, files: Files, beside: Replicator
    ) -> None:
        super().__init__(store.logs, errand, beside)
        self._store, self._errand, self._files = store, errand, files
        self.on_welcome: Callable[[], None] = lambda: None
        self.busy: set[bytes] = set()  # the mailboxes with which files are being settled
        self.refusing: set[bytes] = set()  # and those that had no room for one
        files.serve_on(self, errand.may_have)

    async def prelude(self, connection: Connection) -> None:
        errand, key = self._errand, connection.device
        if (plan := errand.plans.get(key)) is None:
            raise Unavailable("that is not one of the mailboxes in use")
        errand.given[key] = plan.digest
        await connection.send(plan.orders)
        welcome = Welcome.decode(await connection.receive(_MAX_WELCOME))
        errand.welcomes[key] = welcome if plan.adopted else Welcome(welcome.role)
        invited = [to_did(owner) for each in errand.welcomes.values() for owner in each.invited]
        errand.invited = {Channel.public(owner).id: owner for owner in invited}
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
        """Whether some mailbox has taken each."""
        names = (each.id + event.channel for each in event.attachments)
        return all(snapshot.records(_RECORDS).get(name) is not None for name in names)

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
                    if not is_recent or not self._errand.may_have(questions.peer, {event.channel}):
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
                await store.engine.edit(partial(_note, name))
                done.add(name)


def _note(name: bytes, snapshot: Snapshot) -> None:
    snapshot.records(_RECORDS).put(name, b"")

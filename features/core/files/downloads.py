"""Which files are fetched, from whom, and which are deleted."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import trio

from ....base.errors import TooLarge
from ....base.files import reporting
from ....base.signal import Signal
from ....base.tasks import persisting
from ....store import Event, Snapshot, Store
from ....store.blobs import Blob
from ....store.channels.attachments import Attachment
from ....store.channels.timeline import ERASED
from ....sync import Questions, Replicator
from ...contract import Service, background_task, multiport, on_damaged_file, reacts_to
from ..contacts import Contacts, Trust
from ..peers import Peers
from .quota import cost_of, space_in
from .serving import FileServer, MayHave, events_attaching
from .transfer import Transfer

# Up to this size, a direct contact's file is fetched unasked: a photo, or ten minutes of speech.
AUTO_BYTES = 8 << 20
# Such files may fill only this part of the quota, which leaves room for those asked for.
_AUTO_SHARE = 4
# A file that was added and never attached is deleted after this long.
_UNSENT_SECONDS = 7 * 24 * 3600
_NEWS_STRIDE = 256


class Downloads(Service):
    """The part of `Files` that runs a `Transfer` for each file that is wanted and not yet whole."""

    def __init__(self, store: Store, contacts: Contacts, peers: Peers, server: FileServer) -> None:
        self._store, self._blobs, self._contacts = store, store.blobs, contacts
        self._peers, self._server = peers, server
        self._transfers: dict[bytes, Transfer] = {}
        self._unstarted: list[Transfer] = []
        self._added = Signal()
        # Adding, beginning and dropping each look at what is held, and then wait for the disk.
        self._changing = trio.Lock()
        # Fires when a file has been attached, erased or fetched.
        self.changed, self.changes = Signal(), 0

    @multiport
    def on_sought(self) -> None:
        """Called when no connected peer has a file, so that others may be dialled."""

    @multiport
    def other_sources(self) -> tuple[Replicator, MayHave]:
        """Another replicator to fetch through, and which of its peers may have which files."""
        raise NotImplementedError

    def _replicators(self) -> list[tuple[Replicator, MayHave]]:
        return [(self._peers, self._server.may_have), *self.other_sources()]

    def _note_change(self) -> None:
        self.changes += 1
        self.changed.fire()

    @background_task()
    async def _run(self, task_status: trio.TaskStatus[None]) -> None:
        self._blobs.restore_headers(lambda id: _among(self._events(id), id))
        # Damage may hide the message that a file was sent with.
        is_sound = not self._store.logs.damage
        for id, blob in list(self._blobs.held.items()):
            if not blob.is_whole:
                self._start(blob)
            elif is_sound and blob.is_own and _age(blob) > _UNSENT_SECONDS and not self._events(id):
                await self._forget(id)
        async with trio.open_nursery() as nursery:
            for replicator, _ in self._replicators():
                nursery.start_soon(self._follow_connections, replicator)
            task_status.started()
            while True:
                await self._added.until(lambda: self._unstarted)
                nursery.start_soon(self._transfer, self._unstarted.pop())

    async def _follow_connections(self, replicator: Replicator) -> None:
        while True:
            await replicator.connections.wait()
            self.hurry()

    def hurry(self) -> None:
        """Ask again now for all that is waited for."""
        for transfer in self._transfers.values():
            transfer.hurry()

    @property
    def idle(self) -> bool:
        """Whether no file is being fetched, though some may wait for a peer."""
        return all(transfer.is_waiting for transfer in self._transfers.values())

    @property
    def fetching(self) -> int:
        """The bytes that have come of files that are not yet whole."""
        return sum(transfer.received for transfer in self._transfers.values())

    @on_damaged_file()
    def _start(self, blob: Blob) -> None:
        if (id := blob.attachment.id) not in self._transfers:
            self._transfers[id] = Transfer(blob, partial(self._sources, id), self.on_sought)
            self._unstarted.append(self._transfers[id])
            self._added.fire()

    async def _transfer(self, transfer: Transfer) -> None:
        with transfer.scope:
            await persisting(transfer.run)
        del self._transfers[transfer.blob.attachment.id]
        transfer.progressed.fire()
        self._note_change()

    def _events(self, id: bytes) -> Sequence[Event]:
        return events_attaching(self._store, id)

    def sought(self) -> set[bytes]:
        """The channels of the files that no connected peer had."""
        ids = [id for id, transfer in self._transfers.items() if transfer.has_waited]
        return {event.channel for id in ids for event in self._events(id)}

    def _sources(self, id: bytes) -> list[Questions]:
        channels = {event.channel for event in self._events(id)}
        return [
            each
            for replicator, may_have in self._replicators()
            for each in replicator.questions
            if may_have(each.peer, channels)
        ]

    @reacts_to("")
    async def _follow_messages(self, _: object) -> None:
        """Fetch the small files that have been attached, and delete those that were erased."""
        while True:
            with self._store.read() as snapshot:
                news = list(islice(snapshot.timeline.file_news.scan(), _NEWS_STRIDE))
            if not news:
                return
            self._note_change()
            trust = self._contacts.people.trust
            for key, what in news:
                events = self._events(id := key[:32])
                if not events and what == ERASED:
                    await self._forget(id)
                elif any(trust(event.author) is Trust.DIRECT for event in events):
                    attachment = _among(events, id)
                    if attachment and attachment.size <= AUTO_BYTES:
                        with suppress(TooLarge):
                            await self._want(attachment, _AUTO_SHARE)
            await self._store.engine.edit(partial(_forget_news, [key for key, _ in news]))

    async def _want(self, attachment: Attachment, share: int = 1) -> None:
        async with self._changing:
            if attachment.id not in self._blobs.held:
                space = space_in(self._store)
                if space.used + cost_of(attachment) > space.quota // share:
                    raise TooLarge(
                        f"that file would take fetched files past their quota of {space.quota:,} "
                        "bytes: see `kith file quota`, or `kith file drop` some"
                    )
                blob = await trio.to_thread.run_sync(self._blobs.begin, attachment)
                self._blobs.held[attachment.id] = blob
                self._start(blob)

    async def _forget(self, id: bytes) -> None:
        async with self._changing:
            await self._stop(id)
            if blob := self._blobs.held.pop(id, None):
                with reporting(blob.path):
                    blob.path.unlink(missing_ok=True)

    async def _stop(self, id: bytes) -> None:
        if transfer := self._transfers.get(id):
            transfer.scope.cancel()
            await transfer.progressed.until(lambda: id not in self._transfers)


def _among(events: Sequence[Event], id: bytes) -> Attachment | None:
    return next((each for event in events for each in event.attachments if each.id == id), None)


def _age(blob: Blob) -> float:
    return time.time() - blob.path.stat().st_mtime


def _forget_news(keys: Sequence[bytes], snapshot: Snapshot) -> None:
    for key in keys:
        snapshot.timeline.file_news.delete(key)

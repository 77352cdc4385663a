"""Logs, channels and projections of one home, as features use them."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio

from ..base.errors import Forbidden, KithError, StoreFailed
from ..base.progress import Jobs
from ..crypto import Certificate, Device, derive, to_did
from .blobs import Blobs
from .channels import (
    CERTIFICATES,
    KEYS,
    VOID,
    Channel,
    Clear,
    Composition,
    Cursor,
    Event,
    Item,
    Kind,
    MembershipWriter,
    Post,
    Revoked,
    Topic,
)
from .channels.erasures import RECALLS, Erasures
from .log import Damage, Draft, Entry, Logs, Mender, Retired, Run
from .log.salvage import REMEDY
from .projections import Engine, Reactor, Snapshot, ViewsCheck, ViewsFile
from .projections.reactors import IS_REACTING
from .succession import MakeHeir, Succession, first_entry
from .takeover import Takeovers
from .void import VoidEvent, VoidWriting
from .writer import Writer


def open_logs(directory: Path, device: Device) -> Logs:
    path = directory / "logs.mdb"
    # LMDB would begin anew in an empty file, and the views would then be emptied to match.
    if path.exists() and not path.stat().st_size and (directory / "views.mdb").exists():
        raise StoreFailed(f"{path} is damaged: {REMEDY}")
    return Logs(path, device.key)


def open_views(directory: Path) -> ViewsFile:
    return ViewsFile(directory / "views.mdb", directory / "state.journal")


def _why_not_shown(composition: Composition, snapshot: Snapshot) -> KithError:
    try:
        composition.check_allowed(snapshot.txn)  # a removal or a revocation may have come
    except Forbidden as error:
        return error
    return StoreFailed("a write is stored but does not show: run `kith verify`")


class _Reading(Snapshot):
    """A snapshot that ends with its `with` block."""

    def __enter__(self) -> Snapshot:
        return self

    def __exit__(self, *raised: Any) -> None:
        self.txn.__exit__(*raised)


class Store:
    """One home's logs, files and views, which features write to and read from.

    Register projections, recorders and reactors first, then start `run`.
    """

    def __init__(self, directory: Path, device: Device, make_heir: MakeHeir) -> None:
        self.directory = directory
        self.me = device.certificate.address
        self.jobs = Jobs()
        self.blobs = Blobs(directory / "files", device.nonce_key)
        self.now_ns: Callable[[], int] = time.time_ns
        self._rebuilders: list[Callable[[], Awaitable[None]]] = []
        # Of the logs that the home keeps for others, as a mailbox.
        self.hosted: list[Mender] = []
        self._reactors: dict[Reactor, Callable[[Exception], None]] = {}
        # Whether the views may lack a write of our own: at the start, or after a full disk.
        self._may_lag = True
        self._writer = Writer(self._catch_up, self._compose, self._commit)
        with ExitStack() as stack:
            self.logs = stack.enter_context(open_logs(directory, device))
            self._views = stack.enter_context(closing(open_views(directory)))
            self.engine = Engine(self.logs, self._views, device)
            self.resources = stack.pop_all()
        self.views_check = ViewsCheck(self.logs, self._views, self.engine, self.jobs)
        self.mender = Mender(self.logs, self.engine.exclusive, self._erased)
        self.void = VoidWriting(self.logs, self.me)
        self.engine.listeners.add(self.void.changed, (VOID, KEYS).__contains__)
        self.succession = Succession(self.logs, self._views, self.engine, make_heir)
        self.takeovers = Takeovers(self.logs, self.succession)

    @property
    def device(self) -> Device:
        return self.succession.device

    @property
    def certificate(self) -> Certificate:
        return self.device.certificate

    @property
    def former(self) -> list[bytes]:
        """The devices that this home was before, the latest first."""
        return [key.public for key in self.device.former_keys]

    def is_here(self, device: str) -> bool:
        """Whether this home has that device's duties: it is that device, or took over from it."""
        return self.takeovers.holder(device) == to_did(self.logs.own)

    def stands_by_for(self, device: str) -> bool:
        """Whether that device's duties are elsewhere, and would come here by taking over."""
        return self.takeovers.holder(device) in self.takeovers.standing_by

    @property
    def replaced(self) -> list[bytes]:
        """The former devices whose duties are here. The others may still be running."""
        return [log for log in self.former if self.is_here(to_did(log))]

    def secret(self, purpose: str, context: str) -> bytes:
        """The same on all of the owner's devices, and known to nobody else."""
        return derive(self.device.nonce_key, purpose, context.encode())

    def close(self) -> None:
        self.resources.close()

    def add_reactor(self, reactor: Reactor, report: Callable[[Exception], None]) -> None:
        """It runs from the start of `run`. `report` is given each error that it did not expect."""
        self._reactors[reactor] = report
        self.engine.listeners.add(reactor.notify, reactor.wants)

    def host(self, mender: Mender) -> None:
        """Have the logs that a mailbox keeps for others checked and repaired as well."""
        self.hosted.append(mender)

    def wake_reactors(self) -> None:
        for reactor in self._reactors:
            reactor.notify(None)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        await self.mender.mend()
        # If the logs are damaged, the views may still hold what they have lost.
        if self._views.is_unchecked and not (await self.verify())[1]:
            with suppress(StoreFailed):  # on a full disk they are read as they are
                await self.views_check.replace_unchecked()
        await self.engine.start(self.void.get)
        if self.logs.own not in self.logs.latest:
            await self.logs.append(first_entry(self.device))
        # On a full disk, what the views have can still be read.
        with suppress(StoreFailed, Retired, Revoked):
            await self._catch_up()
            if self._hiding_damage():
                # The views may lack a block or a revocation, so no peer is waited for.
                await self.mender.correct()
                await self.engine.reach(self.logs.heads)
            await self.succession.ensure()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.engine.run)
            for reactor, report in self._reactors.items():
                nursery.start_soon(reactor.run, self.engine.stepped, report)
            task_status.started()

    async def _catch_up(self) -> None:
        if self._may_lag:
            await self.engine.reach(self.logs.heads)
            self._may_lag = False

    async def settle(self) -> None:
        """Wait until every stored entry is in the views, and all that follows from it is done."""
        await self.engine.stepped.until(lambda: self.settled)

    @property
    def settled(self) -> bool:
        return self.engine.idle and all(reactor.idle for reactor in self._reactors)

    async def changed(self, topic: Topic) -> None:
        """Wait until a step changes the topic. Look at its state first."""
        await self.engine.listeners.wait(topic)

    def read(self) -> AbstractContextManager[Snapshot]:
        return _Reading(self._views.read())

    async def write(
        self,
        *items: Item,
        batch: bool = False,
        check: Callable[[], None] | None = None,
        may_be_void: bool = False,
    ) -> list[Event]:
        """One commit. Returns its events, when it is on disk and in the views.

        If it raises `Cancelled`, nothing was written: a commit that has begun is seen through.
        In a `batch`, an error says which item it is about.
        `check` may refuse it at the last moment. Its refusal is ignored if all was written before.
        A removal from the room may overtake it. That raises too, unless its events `may_be_void`.
        """
        if not items:
            return []
        await trio.lowlevel.checkpoint_if_cancelled()
        self._interrupt_backlog()
        try:
            events = await self._writer.write(items, batch, check)
        except Retired:
            await self.succession.ensure()
            events = await self._writer.write(items, batch, check)
        if VoidEvent in map(type, events):
            self._check_overtaken(may_be_void)
        if replaying := self.engine.slices.replaying:
            # Acts, revocations and recalls take events out of topics that they are not in.
            if Clear in map(type, items) or any(event.stream == RECALLS for event in events):
                topics = set(replaying.values())
            else:
                topics = {event.topic for event in events}
            with trio.CancelScope(shield=True):
                await self.engine.slices.finish(topics)
        await self.engine.brake.after_many(len(items))
        return events

    def _check_overtaken(self, may_be_void: bool) -> None:
        with self.read() as snapshot:
            if snapshot.directory.is_revoked(self.me, self.logs.own):
                raise Revoked
        if not may_be_void:
            raise Forbidden(
                "you are not a member of that room any more, so this is void: "
                "ask an admin to invite you"
            )

    def _interrupt_backlog(self) -> None:
        if not IS_REACTING.get():
            self.engine.pace.note_write()

    def id_of(self, post: Post) -> bytes:
        """Before it is written. It must have an idempotency key."""
        try:
            return self._compose([post])[1][0]
        except KithError as error:
            raise error.bare() from None

    def _compose(self, items: Sequence[Item]) -> tuple[Composition, list[bytes]]:
        with self._views.read() as txn:
            composition = Composition(txn, self.device, self.now_ns(), self.logs)
            ids = composition.add(items)
        self._check_writable(composition.drafts)
        return composition, ids

    def _check_writable(self, drafts: Sequence[Draft]) -> None:
        self.check_shown(lambda run: run in (Run(self.logs.own, d.channel) for d in drafts))

    async def _commit(
        self, composition: Composition, ids: list[bytes]
    ) -> Sequence[Event | KithError]:
        if composition.drafts:
            shifted = self.engine.begin_write(composition.events)
            try:
                await self._append(composition.drafts)
            finally:
                self.engine.end_write()
            await self.engine.brake.after_few(len(ids))
            # Most writes are new posts, which the steps placed just as they were composed.
            if shifted == [*composition.events.values()] and len(shifted) == len(ids):
                return shifted
        with self.read() as snapshot:
            events = {event.id: event for event in snapshot.timeline.many(ids)}
            # One that a removal has overtaken is stored all the same, like one written offline.
            found = (events.get(id) or self.void.get(snapshot, id) for id in ids)
            return [event or _why_not_shown(composition, snapshot) for event in found]

    async def append(self, drafts: Sequence[Draft]) -> None:
        """Commit entries that are sealed already, and return when they are in the views."""
        if drafts:
            self._check_writable(drafts)
            self._interrupt_backlog()
            with trio.CancelScope(shield=True):
                await self._append(drafts)

    async def _append(self, drafts: Sequence[Draft]) -> None:
        log = (await self.mender.retrying(partial(self.logs.append_now, drafts))).log
        runs = {Run(log, draft.channel) for draft in drafts}
        try:
            await self.mender.retrying(partial(self._show, runs))
        except StoreFailed as error:
            self._may_lag = True
            raise StoreFailed(
                f"the write is stored, so do not repeat it, but cannot show yet: {error}"
            ) from error

    async def _show(self, runs: set[Run]) -> None:
        await self.engine.reach(runs, skip_backlog=True)
        self.check_shown(runs.__contains__)

    async def introduce(self, certificate: Certificate) -> None:
        """Learn of a device from its card, so that keys are sealed to it from now on."""
        with self.read() as snapshot:
            known = certificate in snapshot.directory.certificates(certificate.address)
        if not known:
            await self.write(self.introduction(certificate))

    def introduction(self, certificate: Certificate) -> Post:
        return Post(Channel.own(self.me), CERTIFICATES, "certificate", certificate.encode().hex())

    def membership_writer(self, snapshot: Snapshot) -> MembershipWriter:
        return MembershipWriter(snapshot.txn, self.logs, self.me, self.logs.own)

    async def verify(self) -> tuple[int, list[Damage]]:
        """Check every stored entry against its signature. Returns how many, and what is wrong."""
        damage: list[Damage] = []
        await self.logs.flush()
        with self.jobs.track("verify", sum(h.count for h in self.logs.heads.values())) as job:
            for count, found in self.logs.audit():
                job.done += count
                damage += found
                await trio.lowlevel.checkpoint()
        await self.mender.record()
        return job.done, damage

    async def verify_hosted(self) -> list[Damage]:
        return [damage for mender in self.hosted for damage in await mender.logs.survey()]

    async def check_whole(self) -> None:
        """Raise if any stored entry or file is damaged."""
        for damaged in (await self.verify())[1] or await self.blobs.verify():
            raise damaged.error()

    def check_shown(self, is_asked: Callable[[Run], bool]) -> None:
        """Raise if damage keeps entries of these runs out of the views."""
        for damage in self._hiding_damage() if self.logs.damage else ():
            # A log's first entry says whose it is, and none of it is shown without that.
            is_first = damage.run.channel[0] == Kind.PUBLIC and damage.seq == 0
            if any(map(is_asked, self.logs.runs_of(damage.run.log) if is_first else [damage.run])):
                raise damage.error()

    def _hiding_damage(self) -> list[Damage]:
        cursors = self.engine.follower.cursors
        return [
            damage
            for damage in self.logs.known_damage()
            if damage.is_of_entries and damage.stop > cursors.get(damage.run, Cursor()).next
        ]

    def _erased(self, run: Run, entries: list[Entry]) -> set[int]:
        with self.read() as snapshot:
            author, erasures = snapshot.directory.author(run.log), Erasures(snapshot.txn)
            return {entry.seq for entry in entries if author and erasures.has(run, entry, author)}

    async def rebuild(self) -> int:
        """Drop everything derived and make it again. Returns how many entries that took."""
        count, damage = await self.verify()
        if damage:
            # The views may still hold what the logs have lost.
            raise damage[0].error()
        with self.jobs.track("rebuild", count) as job:
            await self.engine.rebuild(job)
        await self.rebuild_beside_views()
        return count

    def add_rebuilder(self, rebuild: Callable[[], Awaitable[None]]) -> None:
        """Await it after each rebuild, to make again something that is derived from the views."""
        self._rebuilders.append(rebuild)

    async def rebuild_beside_views(self) -> None:
        for rebuild in self._rebuilders:
            await rebuild()

    async def compact(self) -> int:
        """Rewrite every file without erased payloads, their text, or the space they took."""
        count = await self.rebuild()
        await self.logs.compact(self.engine.exclusive)
        await self._views.trim_journal(self.engine.exclusive)
        return count

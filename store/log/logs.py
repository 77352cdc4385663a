"""The logs of one home: its own, which it signs, and its copies of others'.

Writers queue up, and whoever finds no commit under way commits for all who are waiting.
"""

import hashlib
import os
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    ExitStack,
    asynccontextmanager,
    closing,
    nullcontext,
    suppress,
)
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import trio

from ...base.errors import Invalid, KithError, StoreFailed, TooLarge
from ...base.files import locked
from ...base.listeners import Listeners
from ...base.signal import Signal
from ...crypto import DOMAIN, SigningKey
from ...ext import Disagreement, Entry, measure_payloads
from ..copying import apply_in_slices, copy_in_slices, tapping
from ..database import Database, FileDamaged
from ..successors import COPY, remove_successors, successor_of
from .batch import BATCH_BYTES, Verified
from .checkpoint import Checkpoint
from .commit import TABLES, VERSION, Commit, Retired
from .damage import HEALING, Damaged, flips
from .forks import Fork
from .reader import LogReader
from .rewriting import kept_copy
from .runs import EMPTY, MAX_PAYLOAD, Draft, Quota, Run
from .salvage import REMEDY, salvage, with_sound_pages

# Up to this much of peers' batches, a commit takes about as long as handing it to a thread would.
_SMALL_BYTES = 64 << 10
# An append has nothing to overlap with, so it stays on the event loop for a millisecond or two.
_APPEND_DISCOUNT = 8
# Past this, writing an append twice costs more than the write-ahead log saves.
_LOGGED_BYTES = 192 << 10
# How often a copy takes in what was written meanwhile, before writers wait for the last of it.
_CATCH_UPS = 2


class _Group:
    """The writes that will share one commit."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.changes: list[Callable[[Commit], None]] = []
        self.size = self.appended = 0  # bytes: of all, weighted, and of the drafts
        self.heir: SigningKey | None = None  # the key to go on with, if the commit succeeds
        self.led = self.is_done = False
        self.done = Signal()
        # By index into `changes`; the drafts' outcome is under None.
        self.errors: dict[int | None, KithError] = {}
        self.failure: KithError | None = None
        self.checkpoint = EMPTY.checkpoint


class Queued(NamedTuple):
    """A write whose place in the order is fixed. `Logs.stored` waits for it."""

    group: _Group
    number: int | None  # of its change, or None for drafts

    def check(self) -> None:
        """Raise if its commit has refused it, or failed."""
        if error := self.group.failure or self.group.errors.get(self.number):
            raise error


def channel_named(name: str) -> bytes:
    """A channel id for a program that uses the logs alone."""
    return hashlib.sha256(DOMAIN + b"raw channel\0" + name.encode()).digest()


def _stored_key(database: Database) -> SigningKey:
    """Kept in the file, so that the key can never outlive its log and sign another."""
    with database.write() as txn:
        if (seed := txn["secrets"].get(b"seed")) is None:
            if txn.count("heads"):
                raise Invalid(f"{database.path} was made with a key from outside: pass that key")
            txn["secrets"].put(b"seed", seed := secrets.token_bytes(32))
        if (public := txn["secrets"].get(b"public")) is None:
            txn["secrets"].put(b"public", public := SigningKey(seed).public)
        # A damaged seed would pass for another key.
        near = {public, *flips(public)}
        for each in chain([seed], flips(seed)) if len(seed) == 32 else ():
            if (key := SigningKey(each)).public in near:
                txn["secrets"].put_many([(b"public", key.public), (b"seed", each)])
                return key
    raise StoreFailed(f"the key in {database.path} is damaged: {REMEDY}")


class Logs(LogReader):
    """The file of signed logs: this device's own, and its copies of other devices'.

    With no key given, the file makes and keeps its own.
    """

    def __init__(self, path: str | os.PathLike[str], key: SigningKey | None = None) -> None:
        with ExitStack() as stack:
            # Two processes that each kept the heads in memory would fork the log between them.
            stack.enter_context(locked(Path(f"{os.fspath(path)}-owner")))
            is_rewritten = stack.enter_context(with_sound_pages(path := Path(path).absolute()))
            remove_successors(path)
            database = Database(path, TABLES, VERSION, REMEDY, oldest=1)
            stack.enter_context(closing(database))
            self.key = key or _stored_key(database)
            super().__init__(database, self.key)
            self._resources = stack.pop_all()
        self.own = self.key.public
        self.commits = self.failures = 0
        self._committed = Signal()
        # Called after each commit with the runs that it changed or stopped.
        self.listeners = Listeners[[set[Run]]]()
        self._group = _Group()
        self._writing, self._compacting = trio.Lock(), trio.Lock()
        if is_rewritten or database.has_damaged_commit:
            self.suspect(self.latest)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def is_closed(self, log: bytes) -> bool:
        """Whether nothing more of this log is taken in."""
        return log in self.stops and (log == self.own or self.stops[log] is not None)

    async def append(self, *drafts: Draft) -> Checkpoint:
        """Add entries to the own log, all or none. Returns once they are on disk."""
        queued = self.queue_append(drafts)
        await self.stored(queued)
        return queued.group.checkpoint

    async def append_now(self, drafts: Sequence[Draft]) -> Checkpoint:
        """For a caller who has gathered its writers already."""
        queued = self.queue_append(drafts)
        await self.stored(queued, gather=False)
        return queued.group.checkpoint

    def queue_append(self, drafts: Sequence[Draft]) -> Queued:
        if self.is_closed(self.own):
            raise Retired
        size = 0
        for channel, payloads, _ in drafts:
            if type(channel) is not bytes or len(channel) != 32:
                raise Invalid("a channel id is 32 bytes")
            total, longest = measure_payloads(payloads)
            if longest < 0:
                raise Invalid("a draft holds one or more payloads, as bytes")
            if longest > MAX_PAYLOAD:
                raise TooLarge(f"a payload holds at most {MAX_PAYLOAD:,} bytes")
            size += total + 32 * len(payloads)
        if not drafts:
            raise Invalid("there is nothing to append")
        self._group.drafts += drafts
        self._group.size += size // _APPEND_DISCOUNT
        self._group.appended += size
        return Queued(self._group, None)

    def queue_batch(self, verified: Verified, quota: Quota) -> Queued:
        return self._queue(lambda commit: commit.accept(verified, quota), verified.batch.size)

    async def accept(self, verified: Verified) -> None:
        await self.stored(self.queue_batch(verified, Quota()))

    def queue_fork(self, fork: Fork) -> Queued:
        fork.check()
        return self._queue(lambda commit: commit.stop(fork), 0)

    async def erase(self, run: Run, seqs: Iterable[int]) -> None:
        listed = list(seqs)
        await self.change(lambda commit: commit.erase(run, listed), len(listed) << 12)

    async def free(self, seqs: Mapping[Run, Sequence[int]]) -> None:
        """For a holder that only forwards: erase payloads, and give their room back to quotas."""

        def change(commit: Commit) -> None:
            for run, listed in seqs.items():
                commit.free(run, listed)

        await self.change(change, sum(map(len, seqs.values())) << 8)

    async def drop(self, run: Run) -> None:
        """Forget a run of another's log altogether. A peer can bring it again from its start."""
        size = self.head(run).taken
        await self.change(lambda now: now.drop(run, self.runs_of(run.log)), size)

    async def restore(self, run: Run, seqs: Iterable[int]) -> None:
        """Take back an erasure: the payloads are fetched again from any peer that has them."""
        listed = list(seqs)
        await self.change(lambda now: now.restore(run, listed), len(listed) << 12)

    async def change(self, change: Callable[[Commit], None], size: int = 0) -> None:
        """Make any change in the next commit. `size` is about how many bytes it handles."""
        await self.stored(self._queue(change, size))

    def _queue(self, change: Callable[[Commit], None], size: int) -> Queued:
        self._group.changes.append(change)
        self._group.size += size
        return Queued(self._group, len(self._group.changes) - 1)

    async def stored(self, queued: Queued, *, gather: bool = True) -> None:
        """Wait until a queued write is on disk. Cancelling does not take it back.

        To `gather` is to let other tasks run first, so that writers who are ready join its commit.
        """
        group = queued.group
        if group.is_done:
            await trio.lowlevel.checkpoint()
        elif group.led:
            await group.done.wait()
        else:
            group.led = True
            if gather:
                await trio.lowlevel.cancel_shielded_checkpoint()
            try:
                self._writing.acquire_nowait()
            except trio.WouldBlock:
                with trio.CancelScope(shield=True):
                    await self._writing.acquire()
            try:
                self._group = _Group()
                await self._commit(group)
            finally:
                self._writing.release()
        queued.check()

    async def retire(self) -> None:
        """Sign nothing more with the own key."""
        if not self.is_closed(self.own):
            await self.change(Commit.retire)

    async def succeed(self, heir: SigningKey, first: Draft) -> None:
        """Begin a new own log. Appends that were queued for the retired one fail before this."""
        group = _Group()
        group.drafts, group.heir = [first], heir
        with trio.CancelScope(shield=True):
            async with self._writing:
                await self._commit(group)
        Queued(group, None).check()

    async def _commit(self, group: _Group) -> None:
        try:
            commit = await self._database.run(
                lambda: self._apply(group), small=group.size <= _SMALL_BYTES, shield=True
            )
        except KithError as error:
            group.failure = error
            self.failures += 1
            if isinstance(error, FileDamaged):
                self._doubt_the_file()
            return
        except BaseException as error:
            group.failure = StoreFailed(f"the write was interrupted ({error!r}): try again")
            raise
        finally:
            group.is_done = True
            group.done.fire()
        self.commits += 1
        self._added = commit.added if group.size <= _SMALL_BYTES else {}
        if group.heir and not group.errors:
            self.key, self.own = group.heir, group.heir.public
        for run, head in commit.changed.items():
            if run in self.damage and head.lacking < self.head(run).lacking:
                commit.suspects.add(run.log)  # what was awaited may have come
            self._move(run, head)
        self.stops.update(commit.stopped)
        self.suspect(commit.suspects)
        stopped = (run for log in commit.stopped for run in self.runs_of(log))
        self.announce({*commit.changed, *stopped})

    def announce(self, changed: set[Run]) -> None:
        for listener in self.listeners:
            listener(changed)
        self._committed.fire()

    def _apply(self, group: _Group) -> Commit:
        try:
            return self._write(group)
        except (ValueError, KeyError, Disagreement) as error:
            # The kernel's complaints about stored bytes are the store's fault, not a peer's.
            self.suspect(self.latest.copy())
            raise Damaged(f"the stored logs are damaged ({error}): {HEALING}") from error

    def _write(self, group: _Group) -> Commit:
        is_small = group.size <= _SMALL_BYTES and group.appended <= _LOGGED_BYTES
        with self._database.write(small=is_small) as txn:
            key = group.heir or self.key
            commit = Commit(txn, key, self.heads, self.latest.get(key.public, EMPTY.checkpoint))
            for index, change in enumerate(group.changes):
                try:
                    change(commit)
                except KithError as error:
                    group.errors[index] = error
            if group.drafts:
                try:
                    group.checkpoint = commit.append(group.drafts)
                except KithError as error:
                    group.errors[None] = error
            commit.finish()
        return commit

    async def follow(self, run: Run, first: int = 0) -> AsyncIterator[Entry]:
        """The run's entries from a sequence number on, as they come, for ever."""
        while True:
            while not (entries := self.read(run, first, about_bytes=BATCH_BYTES)):
                await self._committed.wait()
            first += len(entries)
            await trio.lowlevel.checkpoint()
            for entry in entries:
                yield entry

    async def flush(self) -> None:
        """Move the recent commits from the write-ahead log into the file, if there is room."""
        async with self._writing:
            with suppress(StoreFailed):
                await self._database.run(self._database.flush, small=True)

    async def review(self) -> None:
        """Have known damage looked into again, and any stored head that has changed."""
        self.suspect(run.log for run in self.damage.copy())
        await self.flush()
        async with self._writing:
            with self._database.read() as txn:
                rows = list(txn["heads"].scan())
            if rows != sorted((run.key, head.encode()) for run, head in self.heads.items()):
                self._doubt_the_file()

    def _doubt_the_file(self) -> None:
        self.needs_rewriting = True
        self.suspect([self.own])

    @asynccontextmanager
    async def rewriting(self) -> AsyncGenerator[Database]:
        """A copy of all that can be read, which takes the file's place. Writes wait for it."""
        async with self._writing:
            # Or the copy would get what recent commits have erased. A damaged file may refuse.
            with suppress(FileDamaged):
                await trio.to_thread.run_sync(self._database.flush)
            with successor_of(self._database) as fresh:
                await trio.to_thread.run_sync(salvage, self._database.path, fresh, self.heads)
                with fresh.write() as txn:
                    txn.apply(self._database.recent_changes())
                yield fresh
                await self._database.replace_by(fresh)
            self._misfiled.clear()
            self.needs_rewriting = False

    async def compact(
        self, exclusive: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
    ) -> None:
        """Rewrite the file without the space, and the remains, of erased payloads.

        Writes go on meanwhile. While `exclusive`, no other thread may read the file.
        """
        await self.check_whole()
        async with self._compacting:
            if self.needs_rewriting or not await self._copy_and_replace(exclusive):
                async with exclusive(), self.rewriting():
                    pass
        kept_copy(self._database.path).unlink(missing_ok=True)

    async def _copy_and_replace(
        self, exclusive: Callable[[], AbstractAsyncContextManager[object]]
    ) -> bool:
        """Returns False if the file was mended meanwhile, which spoils the copy."""
        database = self._database
        with tapping(database, TABLES) as tap, successor_of(database, COPY) as fresh:
            await copy_in_slices(database, fresh, TABLES)
            for _ in range(_CATCH_UPS):
                async with self._writing:
                    changes = tap.take()
                await apply_in_slices(changes, fresh)
                await trio.to_thread.run_sync(fresh.sync)
            async with exclusive(), self._writing:
                if tap.is_broken:
                    return False
                with fresh.write() as txn:
                    txn.apply(tap.take())
                await database.replace_by(fresh)
        return True

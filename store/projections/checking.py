"""Finding any difference between what is derived and what the logs give, and mending it.

Checksums show rows that changed after they were written, in any table. To find those that were
wrong from the start, or are missing, the logs are folded again into a scratch file, and all that
does not depend on the order of arrival is compared. Programs' code is not run for that.
"""

import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress
from itertools import zip_longest
from pathlib import Path

import trio

from ...base.errors import StoreFailed
from ...base.progress import Job, Jobs
from ..channels.erasures import RECALLS
from ..database import Database, FileDamaged
from ..log import Logs, Run
from ..successors import remove_database
from .engine import Engine
from .follower import Follower
from .projection import Projection, generation_of
from .snapshot import TABLES, Snapshot
from .storage import ViewsFile

# Tables that are compared as they are, having no local numbers in them.
_WHOLE = ("authors", "revoked", "rosters", "attached")
_SCRUB_ROWS = 200

logger = logging.getLogger("kithmesh.store")

# Says whether one derived file is sound; and makes it again.
FileCheck = tuple[Callable[[], Awaitable[bool]], Callable[[], Awaitable[None]]]


class ViewsCheck:
    """Checks and mends the views, and the files that features derive beside them."""

    def __init__(self, logs: Logs, views: ViewsFile, engine: Engine, jobs: Jobs) -> None:
        self._logs, self._views, self._engine, self._jobs = logs, views, engine, jobs
        self.files: dict[str, FileCheck] = {}  # by name
        self._turn = trio.Lock()
        # It holds messages in the clear, and a crash may have left one.
        self._scratch = Path(f"{views.path}-check")
        remove_database(self._scratch)

    def add_file(
        self,
        name: str,
        is_sound: Callable[[], Awaitable[bool]],
        make_again: Callable[[], Awaitable[None]],
    ) -> None:
        """Check this derived file of the home along with the views."""
        self.files[name] = is_sound, make_again

    async def run(self, *, are_logs_sound: bool) -> list[str]:
        """Returns the names of the files mended since the last run, also by the node itself."""
        async with self._turn:
            with self._jobs.track("verify", 0) as job:
                with suppress(FileDamaged):
                    async with self._engine.exclusive():
                        await trio.to_thread.run_sync(self._views.check)
                    if are_logs_sound and await self._differs(job):
                        self._views.is_damaged = True
                if self._views.is_damaged or (are_logs_sound and self._views.is_unchecked):
                    await self._engine.mend(job)
            for name in self.files:
                await self.check_file(name)
            mended, self._views.mended = self._views.mended, []
        return mended

    async def replace_unchecked(self) -> None:
        """Before the start, make views that had no checksums again. The logs must be sound."""
        job = Job("rebuild", 0)
        with self._views.read() as txn:
            # Entries of a later release than the file's have another effect now.
            is_comparable = not (txn.count("skipped") or Snapshot(txn).timeline.channels(RECALLS))
        if is_comparable and await self._refold(job, self._engine.exclusive):
            self._views.is_damaged = True
        await self._engine.edit(self._cross_check)
        await self._engine.mend(job)

    def _cross_check(self, snapshot: Snapshot) -> None:
        """Local tables cannot be made from the logs, but names are kept both ways."""
        if snapshot.timeline.names.drop_unpaired():
            self._views.is_damaged = True

    async def scrub(self, rest: Callable[[], Awaitable[None]]) -> None:
        """Read every row. A row whose key is damaged is not met otherwise: it seems absent."""
        with suppress(FileDamaged):  # which has the engine mend it
            for name in TABLES:
                last = None
                while True:
                    with self._views.read(is_guarded=False) as txn:
                        if not (rows := txn[name].first(_SCRUB_ROWS, last)):
                            break
                    last = rows[-1][0]
                    await rest()

    async def check_file(self, name: str) -> None:
        is_sound, make_again = self.files[name]
        with suppress(FileDamaged):
            if await is_sound():
                return
        # It may be the views that could not be read, from which it is made.
        if not self._views.is_damaged:
            await make_again()
            self._views.note_mended(name)

    async def _differs(self, job: Job) -> bool:
        """First between the engine's steps. A difference counts if it is there when they stop."""
        try:
            if not await self._refold(job, self._engine.exclusive):
                return False
            await self._engine.reach(self._logs.heads)
            async with self._engine.exclusive():
                # Logs that have just been found damaged give less than they should.
                return await self._refold(job, _at_once) and not self._logs.known_damage()
        except StoreFailed as error:
            logger.warning("the views cannot be compared with the logs: %s", error)
            return False

    def _runs(self) -> list[Run]:
        return [run for run in self._engine.follower.cursors if run in self._logs.heads]

    async def _refold(
        self, job: Job, turn: Callable[[], AbstractAsyncContextManager[None]]
    ) -> bool:
        engine = self._engine
        own = {generation_of(each): each for each in engine.projections if not each.background}
        try:
            with closing(Database(self._scratch, TABLES, 1, "", durable=False)) as scratch:
                follower = Follower(self._logs, scratch, lambda run: engine.follower.admitted(run))
                follower.behind = dict.fromkeys(self._runs())
                job.total = follower.lag

                async def advance(*, survey: bool) -> None:
                    async with turn():
                        await engine.advance(follower, own, survey=survey)
                    job.done = 0 if survey else max(0, job.total - follower.lag)

                await follower.replay(follower.goals(follower.behind), own.values(), advance)
                async with turn():
                    follower.note(self._runs())
                    while follower.behind:
                        await engine.advance(follower, own)
                    return await trio.to_thread.run_sync(self._compare, scratch, [*own.values()])
        finally:
            remove_database(self._scratch)

    def _compare(self, scratch: Database, projections: list[Projection]) -> bool:
        with self._views.read() as held, scratch.read() as given:
            # A file of an earlier release has other generations.
            stored = Snapshot(held).catalogue.generations
            shared = [each for each in projections if generation_of(each) in stored]
            rows = (_contents(Snapshot(txn), shared) for txn in (held, given))
            return any(one != other for one, other in zip_longest(*rows))


@asynccontextmanager
async def _at_once() -> AsyncGenerator[None]:
    yield


def _contents(snapshot: Snapshot, projections: Iterable[Projection]) -> Iterator[object]:
    """The same on any replica of the same entries, whatever numbers it has given to names."""
    txn, names, catalogue = snapshot.txn, snapshot.timeline.names, snapshot.catalogue

    def named(name: object, rows: Iterator[object]) -> Iterator[object]:
        if first := next(rows, None):
            yield name, first
            yield from rows

    for table in _WHOLE:
        yield from named(table, txn[table].scan())
    for topic in names.starting(b"t"):
        number = names.find(b"t" + topic)
        yield from named(("events", topic), snapshot.timeline.numbered(number))
        yield from named(("typed", topic), txn["typed"].under(number).scan())
    for projection in projections:
        if generation := catalogue.generations.get(generation_of(projection)):
            for channel in catalogue.channels(generation):
                rows = catalogue.fold(generation, channel).contents()
                yield from named((generation.id, channel), rows)

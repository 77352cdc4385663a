"""The projections that programs have loaded or declared, and reading from them."""

from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any, NamedTuple, TypeVar, Unpack

from ....base.errors import Conflict, Invalid, NotFound
from ....base.progress import Job
from ....store import Channel, Snapshot, Store, Topic
from ....store.projections import Generation, ReadableRows, Stage, generation_of
from ...contract import OWNER, Feature, Service, Setup, Wire, on_change, operation, reacts_to
from ...contract.pages import (
    DEFAULT_LIMIT,
    After,
    Limit,
    Page,
    bad_cursor,
    page_of,
    paged,
    place_cursor,
)
from ...core.contacts import SELF
from ...core.delivery import Deliveries
from ...core.places import Places
from ..streams import In
from .declared import (
    DECLARATIONS,
    DeclarationChange,
    Declarations,
    Declared,
    HostedDeclaration,
    declared_in,
    parse_declaration,
)
from .live import LiveQueries, Selection
from .options import check_key
from .projection import PREFIX, Hosted, Projection
from .query import answer, row_in
from .values import Declaration, Failure, ProjectionInfo, Query, Row, Rows

T = TypeVar("T")


class _Served(NamedTuple):
    """The view that answers a query."""

    generation: Generation
    rows: ReadableRows
    lag: int = 0
    applied: int = 0  # given only with a lag


class Projections(Service):
    """The projections that programs have loaded or declared, and queries on their views."""

    part = "projections"

    def __init__(self, store: Store, places: Places, deliveries: Deliveries, setup: Setup) -> None:
        self._store, self._places, self._deliveries = store, places, deliveries
        self._own = Channel.own(store.me)
        self._declarations = Topic(self._own.id, DECLARATIONS.name)
        self._given: dict[str, Hosted] = {}
        for projection in setup.projections:
            hosted = _host(projection, kept=False)
            if self._given.setdefault(hosted.name, hosted) is not hosted:
                raise Invalid(f"two projections are called {projection.name!r}: rename one")
        self._loaded: dict[str, Hosted] | None = None
        self._live = LiveQueries()
        store.engine.feed.add(self._live.hear)

    @on_change()
    def _changed(self, topics: set[Topic]) -> None:
        if self._loaded is None or self._declarations in topics:
            declared = declared_in(self._store)
            hosted = [_host(Declared(*each), kept=True) for each in declared.items()]
            before = (self._loaded or {}).values()
            self._loaded = {each.name: each for each in hosted} | self._given
            self._store.engine.load(*self._loaded.values(), replacing=before)

    @reacts_to(DECLARATIONS)
    async def _drop_undeclared(self, _: object) -> None:
        def drop(snapshot: Snapshot) -> None:
            for generation in list(snapshot.catalogue.generations.values()):
                if generation.about.get("kept") and generation.name not in (self._loaded or {}):
                    snapshot.catalogue.drop(generation.name)

        await self._store.engine.edit(drop)

    def _is_loaded(self, generation: Generation) -> bool:
        hosted = (self._loaded or {}).get(generation.name)
        return hosted is not None and generation_of(hosted) == generation.id

    def _names(self, snapshot: Snapshot) -> list[str]:
        stored = snapshot.catalogue.generations.values()
        names = {each.name for each in stored if each.stage != Stage.DROPPED}
        return sorted(name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX))

    def _generations(self, snapshot: Snapshot, name: str) -> tuple[Generation | None, Generation]:
        """The projection's generation that is served, if any is yet, and its newest."""
        served = snapshot.catalogue.find(PREFIX + name, Stage.SERVED)
        newest = snapshot.catalogue.find(PREFIX + name, Stage.BUILDING) or served
        if newest is None:
            known = (
                ", ".join(self._names(snapshot)[:10]) or "none: load one with `kith up --app FILE`"
            )
            raise NotFound(f"no projection is called {name[:70]!r}; there is {known}")
        return served, newest

    def info(self, name: str) -> ProjectionInfo:
        with self._store.read() as snapshot:
            catalogue, (_, newest) = snapshot.catalogue, self._generations(snapshot, name)
            lag = catalogue.lag(newest)
            return ProjectionInfo(
                name=name,
                stream=newest.stream,
                version=newest.about["version"],
                indexes=newest.about["indexes"],
                declaration=newest.about.get("declaration"),
                state=("building" if lag else "ready") if self._is_loaded(newest) else "unloaded",
                lag=lag,
                failed=sum(
                    catalogue.fold(newest, channel).failed for channel in catalogue.channels(newest)
                ),
            )

    def jobs(self) -> Iterator[Job]:
        """The progress of each projection that is being built."""
        with self._store.read() as snapshot:
            catalogue, streams = snapshot.catalogue, snapshot.timeline.streams
            for generation in filter(self._is_loaded, catalogue.generations.values()):
                if lag := catalogue.lag(generation):
                    channels = catalogue.channels(generation)
                    total = sum(streams.position(Topic(c, generation.stream)) for c in channels)
                    name = generation.name.removeprefix(PREFIX)
                    yield Job(f"projection {name}", total, max(0, total - lag))

    @operation("PUT /projections/{name}", OWNER, id="declare")
    async def declare(
        self, name: str, declaration: Annotated[Declaration | dict[str, Any], Wire(Declaration)]
    ) -> ProjectionInfo:
        """Declare a projection for all of your devices, or change one. Returns once it is built.

        Until then, any earlier version is served.
        """
        parsed = parse_declaration(name, declaration)
        if PREFIX + name in self._given:
            raise Conflict(f"{name!r} is loaded from the node's app: choose another name")
        if declared_in(self._store).get(name) != parsed:
            await self._write(name, parsed.model_dump())
        await self._store.engine.stepped.until(lambda: self.info(name).state != "building")
        return self.info(name)

    async def _write(self, name: str, declaration: dict[str, Any] | None) -> None:
        change = DeclarationChange(name=name, declaration=declaration)
        await self._store.write(DECLARATIONS.post(self._own, change))

    @operation("DELETE /projections/{name}", OWNER, id="drop")
    async def drop(self, name: str) -> ProjectionInfo:
        """Delete a declared or unloaded projection's views. Its stream's events stay."""
        info = self.info(name)
        if PREFIX + name in self._given:
            raise Conflict(
                f"{name!r} is loaded from the node's app: start the node without it first"
            )
        if info.state != "unloaded":
            await self._write(name, None)

        def drop(snapshot: Snapshot) -> None:
            if PREFIX + name not in (self._loaded or {}):  # it may have been declared again
                snapshot.catalogue.drop(PREFIX + name)

        await self._store.engine.edit(drop)
        return info

    async def _read(
        self,
        name: str,
        channel: bytes,
        index: str | None,
        read: Callable[[Snapshot, _Served], T],
    ) -> T:
        """Call `read` with a snapshot and the view to serve, once there is one."""
        while True:
            with self._store.read() as snapshot:
                if served := self._served(snapshot, name, channel, index):
                    return read(snapshot, served)
            await self._store.engine.stepped.wait()

    def _served(
        self, snapshot: Snapshot, name: str, channel: bytes, index: str | None
    ) -> _Served | None:
        catalogue, (served, newest) = snapshot.catalogue, self._generations(snapshot, name)
        is_replaced = served is not newest and self._is_loaded(newest)
        if served and not is_replaced and not catalogue.is_stale(served, channel):
            return _Served(served, catalogue.fold(served, channel).rows)
        if not self._is_loaded(newest):
            raise Conflict(
                f"{name!r} is behind its stream and the node has not loaded its code: "
                f"stop any node that runs, and give `--app FILE`"
            )
        # A view folded under earlier `rules` is wrong and not merely old, so it is never served.
        is_right = served and served.about.get("rules") == newest.about.get("rules")
        if not (served and is_right):
            return None
        if is_replaced:
            may_serve = index in (None, *served.about["indexes"])
        else:
            # One that fell behind in an earlier run may show what has been erased since.
            may_serve = (served.id, channel) in self._store.engine.slices.replaying
        if may_serve:
            rows, applied = catalogue.fold(served, channel).served()
            return _Served(served, rows, catalogue.lag(newest), applied)
        return None  # the view is catching up, and there is no other to serve

    @operation("GET /projections/{name}/{key:text}", OWNER, own_route=True)
    async def get(
        self, name: str, key: Annotated[str, Wire(str, check_key)], *, in_: In = SELF
    ) -> Row:
        """One row of a projection, by its key."""
        channel = self._places.get(in_).streams.id

        row = await self._read(name, channel, None, lambda _, served: row_in(served.rows, key))
        if row is None:
            raise NotFound(f"{name!r} has no key {key[:70]!r} there: check the key, and `in`")
        return row

    @operation()
    async def query(self, name: str, **query: Unpack[Query]) -> Rows:
        """A page of rows in order of key, or of an index. Waits for a view's first build."""
        channel = self._places.get(query.get("in_", SELF)).streams.id

        return (await self._answer(name, channel, query))[0]

    async def _answer(self, name: str, channel: bytes, query: Query) -> tuple[Rows, Selection]:
        def read(snapshot: Snapshot, served: _Served) -> tuple[Rows, Selection]:
            generation, rows, lag, position = served
            indexes, scope = generation.about["indexes"], channel + name.encode()
            items, cursor, selection = answer(rows, indexes, query, scope)
            if not lag:
                position = snapshot.timeline.streams.position(Topic(channel, generation.stream))
            return Rows(items=items, next=cursor, position=position, lag=lag), selection

        return await self._read(name, channel, query.get("index"), read)

    @operation()
    async def watch(self, name: str, **query: Unpack[Query]) -> AsyncGenerator[Rows]:
        """A query's answer now, and again whenever it changes. Quick changes may come as one."""
        channel = self._places.get(query.get("in_", SELF)).streams.id
        # As text, since True and 1 are equal but select different rows.
        options = repr(sorted(each for each in query.items() if each[0] != "in_"))
        answering = partial(self._answer, name, channel, query)
        async with aclosing(self._live.watch(PREFIX + name, channel, options, answering)) as pages:
            async for rows in pages:
                yield rows

    @operation("GET /failures/{name}", OWNER, id="failures")
    def failures(
        self, name: str, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Failure]:
        """The events on which a projection raised, in every channel, each with its traceback."""
        start, dot, place = (after or "").partition(".")
        if after is not None and not dot:
            raise bad_cursor()
        last = place_cursor(place if dot else None)
        with self._store.read() as snapshot:
            catalogue, (_, newest) = snapshot.catalogue, self._generations(snapshot, name)
            rows = (
                (f"{channel.hex()}.{failure.place.hex()}", (event, failure))
                for channel in catalogue.channels(newest)
                if channel.hex() >= start
                for failure in catalogue.fold(newest, channel).failures(
                    last if channel.hex() == start else None
                )
                if (event := snapshot.timeline.get(failure.place[8:])) and not event.erased
            )
            found, cursor = paged(rows, limit, lambda row: len(row[0].content))
            events = self._deliveries.present(snapshot, (event for event, _ in found))
        items = [
            Failure(event=event, error=failure.error, traceback=failure.traceback)
            for event, (_, failure) in zip(events, found, strict=True)
        ]
        return Page(items=items, next=cursor)

    @operation("GET /projections", OWNER)
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[ProjectionInfo]:
        """Programs' projections, each with its lag and its count of failures."""
        with self._store.read() as snapshot:
            page = page_of(self._names(snapshot), str, after, limit)
        return Page(items=[self.info(name) for name in page.items], next=page.next)


def _host(projection: Projection | type[Projection], *, kept: bool) -> Hosted:
    if isinstance(projection, Declared):
        return HostedDeclaration(projection, kept=kept)
    return Hosted(projection)


FEATURE = Feature(
    "queries",
    events=[DECLARATIONS],
    projections=[Declarations],
    services=[Projections],
    tag="projections",
)

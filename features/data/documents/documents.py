from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from pydantic import Field

from ....base.errors import Invalid, KithError, NotFound, TooLarge
from ....crypto import to_did
from ....ext import check_body
from ....store import Channel, Event, Kind, Post, Run, Store, Topic
from ....store import documents as stored
from ....store.channels import CERTIFICATES, DOCUMENT, Item
from ....store.documents import repair
from ....store.projections import Schema
from ...contract import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    Order,
    Page,
    Service,
    Value,
    bad_cursor,
    is_descending,
    paged,
)
from ...core.rooms import RoomName, Rooms, name_of_room
from .drafts import Draft
from .values import (
    Doc,
    DocumentChange,
    Effect,
    Heads,
    Letters,
    Ops,
    Patched,
    parse_heads,
    parse_ops,
)

LACKING = "kith.lacking"
MAX_BATCH = 10_000


class Lacking(Value):
    missing: list[str] = Field(max_length=repair.MAX_HASHES)
    have: list[str] = Field(max_length=repair.MAX_HASHES)


def _lack_in(event: Event) -> repair.Lack:
    said = Lacking.model_validate(event.body)
    return repair.Lack(parse_heads(said.missing) or [], parse_heads(said.have) or [])


def _text(heads: Sequence[bytes]) -> list[str]:
    return [head.hex() for head in heads]


class Documents(Service):
    part = "documents"

    def __init__(self, store: Store, rooms: Rooms) -> None:
        self._store, self._rooms, self._documents = store, rooms, stored.Documents(store)
        self._revisions = Counter[bytes]()  # by room
        store.engine.projections.append(Schema(LACKING, (Kind.ROOM,), _lack_in))
        self._repairer = store.react(self._repair, DOCUMENT, LACKING)
        store.engine.listeners.append(self._changed)
        store.logs.listeners.append(self._look_for_forks)

    def _changed(self, topics: set[Topic]) -> None:
        self._revisions.update(channel for channel, stream in topics if stream == DOCUMENT)
        if any(stream == CERTIFICATES for _, stream in topics):
            self._revisions.update(list(self._revisions))  # a key may have waited for a revocation

    async def get(self, room: RoomName, *, heads: Heads | None = None) -> Doc:
        """As it is, or as it was at earlier heads."""
        state = await self._documents.read(self._rooms.readable(room), parse_heads(heads))
        return Doc(
            value=state.value,
            heads=_text(state.heads),
            set_aside=state.set_aside,
            waiting=state.waiting,
            void=state.void,
        )

    async def text(self, room: RoomName, key: str, *, since: Heads | None = None) -> Letters:
        """The text at a key or a dotted path, with what an editor needs to keep its caret.

        A path must lead to a text. A plain key is where an editor may begin one: there a missing
        text is empty, and a value of another kind is None.
        """
        check_body(key)
        found = await self._documents.text(self._rooms.readable(room), key, parse_heads(since))
        if "." in key and not found.exists:
            raise NotFound(f"there is nothing at {key[:80]!a}: read the document to see its keys")
        if "." in key and found.text is None:
            raise Invalid(f"{key[:80]!a} is not a text: read the document to get its value")
        text = found.text if found.exists else ""
        return Letters(text=text, heads=_text(found.heads), kept=found.kept)

    async def patch(self, room: RoomName, ops: Ops, *, heads: Heads | None = None) -> Patched:
        """One change, all or nothing. Indexes mean what they did at `heads`, if those are given.

        Returns the heads that follow from those by this change alone.
        """
        id, at = self._rooms.roster(room).room, parse_heads(heads)
        (after,) = await self._documents.edit(id, [parse_ops(ops)], at, batch=False)
        return Patched(heads=_text(after))

    async def patch_batch(
        self, room: RoomName, patches: Sequence[Ops], *, heads: Heads | None = None
    ) -> list[Patched]:
        """Many changes in one commit, all or none, each made on top of the one before."""
        if len(patches) > MAX_BATCH:
            raise TooLarge(f"a batch holds at most {MAX_BATCH:,} patches: split it")
        id, parsed = self._rooms.roster(room).room, list[list[stored.Op]]()
        for index, ops in enumerate(patches):
            try:
                parsed.append(parse_ops(ops))
            except KithError as error:
                raise error.in_item(index) from None
        results = await self._documents.edit(id, parsed, parse_heads(heads), batch=True)
        return [Patched(heads=_text(after)) for after in results]

    @asynccontextmanager
    async def edit(self, room: RoomName) -> AsyncGenerator[dict[str, Any]]:
        """What the block does to the dictionary is one change, merged with what came meanwhile."""
        id = name_of_room(self._rooms.roster(room).room)
        doc = await self.get(id)
        yield (draft := Draft(doc.value)).value
        await self.patch(id, draft.ops(), heads=doc.heads)

    async def follow(self, room: RoomName) -> AsyncIterator[Doc]:
        """The document now, and whenever it has changed. Quick changes may come as one."""
        id, shown = self._rooms.readable(room), None
        while True:
            before = self._revisions.setdefault(id, 0)
            if shown != _text(await self._documents.heads(id)):
                shown = (doc := await self.get(name_of_room(id))).heads
                yield doc
            await self._store.engine.stepped.until(lambda seen=before: self._revisions[id] != seen)

    async def export(self, room: RoomName) -> bytes:
        """With all its history, as any Automerge library loads it."""
        return await self._documents.save(self._rooms.readable(room))

    async def history(
        self,
        room: RoomName,
        *,
        order: Order = "asc",
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[DocumentChange]:
        """Who changed what, in an order that every member agrees on."""
        try:
            (cursor,) = parse_heads(None if after is None else [after]) or [None]
        except Invalid:
            raise bad_cursor() from None
        most, reverse = max(0, min(limit, MAX_LIMIT)) + 1, is_descending(order)
        found = await self._documents.history(
            self._rooms.readable(room), cursor, most, reverse=reverse
        )
        revisions, next = paged(((each.head.hex(), each) for each in found), limit)
        items = [
            DocumentChange(
                head=each.head.hex(),
                author=each.author,
                device=to_did(each.log),
                time=each.time,
                effects=[Effect(**effect._asdict()) for effect in each.effects],
                more=each.more,
                void=each.void,
            )
            for each in revisions
        ]
        return Page(items=items, next=next)

    def _look_for_forks(self, runs: set[Run]) -> None:
        if any(self._store.logs.stops.get(run.log) for run in runs):
            self._repairer.notify(None)

    async def _repair(self, topics: set[Topic] | None) -> None:
        """Say what a forked log has left this device without, and carry what others lack."""
        logs, circle = self._store.logs, self._rooms.known
        for room in list(circle.rooms) if topics is None else {each.channel for each in topics}:
            held = circle.rooms.get(room)
            if held and held.is_member and (forked := repair.forked_in(logs, room)):
                async with self._documents.open(room) as document:
                    items: list[Item] = [*repair.carrying(document, logs, room, self._lacks(room))]
                    if lack := repair.lack_of(document, forked):
                        items += self._asking(room, lack)
                await self._store.write(*items)

    def _lacks(self, room: bytes) -> list[repair.Lack]:
        """Each device's newest."""
        with self._store.read() as snapshot:
            newest = {each.log: each for each in snapshot.scan(Topic(room, LACKING))}
        return [*map(_lack_in, newest.values())]

    def _asking(self, room: bytes, lack: repair.Lack) -> list[Post]:
        body = Lacking(missing=_text(lack.missing), have=_text(lack.have)).model_dump()
        return [] if lack in self._lacks(room) else [Post(Channel(room), LACKING, "lacking", body)]

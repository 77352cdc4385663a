"""Reading, patching and following a room's document."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from ....base.errors import Invalid, KithError, NotFound, TooLarge
from ....crypto import to_did
from ....ext import check_body
from ....store import Store, Topic
from ....store import documents as stored
from ....store.channels import CERTIFICATES, DOCUMENT
from ...contract import OWNER, Feature, Service, on_change, operation
from ...contract.pages import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    After,
    Limit,
    Order,
    Page,
    bad_cursor,
    is_descending,
    paged,
)
from ...core.rooms import RoomName, Rooms, name_of_room
from .drafts import Draft
from .repairs import LACKING, DocumentRepairs
from .values import (
    CountedAt,
    Doc,
    DocumentChange,
    EarlierHeads,
    Effect,
    Letters,
    Ops,
    Patched,
    check_ops,
    parse_heads,
)

MAX_BATCH = 10_000


def _parse_ops(ops: Ops) -> list[stored.Op]:
    if len(ops) > stored.MAX_PATCH_OPS:
        raise TooLarge(f"a patch has at most {stored.MAX_PATCH_OPS:,} ops: split it")
    parsed: list[stored.Op] = []
    for op in check_ops(ops):
        value = op.text if op.op == "splice" else op.value
        parsed.append(stored.Op(op.op, op.path, value, op.index or 0, op.delete, op.words))
    return parsed


def _text(heads: Sequence[bytes]) -> list[str]:
    return [head.hex() for head in heads]


class Documents(Service):
    """Each room's shared document: JSON that members edit at once, even offline."""

    part = "documents"

    def __init__(self, store: Store, rooms: Rooms) -> None:
        self._store, self._rooms, self._documents = store, rooms, stored.Documents(store)
        self._revisions = Counter[bytes]()  # by room
        self._repairs = DocumentRepairs(store, rooms, self._documents)

    @on_change(DOCUMENT, CERTIFICATES)
    def _changed(self, topics: set[Topic]) -> None:
        self._revisions.update(channel for channel, stream in topics if stream == DOCUMENT)
        if any(stream == CERTIFICATES for _, stream in topics):
            self._revisions.update(list(self._revisions))  # a key may have waited for a revocation

    @operation("GET /rooms/{room}/doc", OWNER, id="get_doc")
    async def get(self, room: RoomName, *, heads: EarlierHeads = None) -> Doc:
        """A room's document as it is, or as it was at earlier heads."""
        state = await self._documents.read(self._rooms.readable(room), parse_heads(heads))
        return Doc.model_validate(state._asdict() | {"heads": _text(state.heads)})

    @operation("GET /rooms/{room}/doc/texts/{key:path}", OWNER, own_route=True)
    async def text(self, room: RoomName, key: str, *, since: EarlierHeads = None) -> Letters:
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

    @operation("PATCH /rooms/{room}/doc", OWNER, id="patch_doc", body="Patch")
    async def patch(self, room: RoomName, ops: Ops, *, heads: CountedAt = None) -> Patched:
        """Make one change to a room's document, all or nothing. This works offline.

        Containers that a path lacks are created. Indexes mean what they did at `heads`, if those
        are given. Returns the heads that follow from those by this change alone.
        """
        id, at = self._rooms.roster(room).room, parse_heads(heads)
        (after,) = await self._documents.edit(id, [_parse_ops(ops)], at, batch=False)
        return Patched(heads=_text(after))

    @operation("POST /rooms/{room}/doc/batch", OWNER, id="patch_doc_batch", body="Patches")
    async def patch_batch(
        self, room: RoomName, patches: Sequence[Ops], *, heads: CountedAt = None
    ) -> list[Patched]:
        """Make many changes in one commit, all or none, each on top of the one before."""
        if len(patches) > MAX_BATCH:
            raise TooLarge(f"a batch holds at most {MAX_BATCH:,} patches: split it")
        id, parsed = self._rooms.roster(room).room, list[list[stored.Op]]()
        for index, ops in enumerate(patches):
            try:
                parsed.append(_parse_ops(ops))
            except KithError as error:
                raise error.in_item(index) from None
        results = await self._documents.edit(id, parsed, parse_heads(heads), batch=True)
        return [Patched(heads=_text(after)) for after in results]

    @operation()
    @asynccontextmanager
    async def edit(self, room: RoomName) -> AsyncGenerator[dict[str, Any]]:
        """Give the document as a dictionary, and make one change of what the block does to it."""
        id = name_of_room(self._rooms.roster(room).room)
        doc = await self.get(id)
        yield (draft := Draft(doc.value)).value
        await self.patch(id, draft.ops(), heads=doc.heads)

    @operation()
    async def follow(self, room: RoomName) -> AsyncIterator[Doc]:
        """The document now, and whenever it has changed. Quick changes may come as one."""
        id, shown = self._rooms.readable(room), None
        while True:
            before = self._revisions.setdefault(id, 0)
            if shown != _text(await self._documents.heads(id)):
                shown = (doc := await self.get(name_of_room(id))).heads
                yield doc
            await self._store.engine.stepped.until(lambda seen=before: self._revisions[id] != seen)

    @operation(
        "GET /rooms/{room}/doc.automerge", OWNER, id="export_doc", media="application/octet-stream"
    )
    async def export(self, room: RoomName) -> bytes:
        """A room's document with all its history, as the bytes that any Automerge library loads."""
        return await self._documents.save(self._rooms.readable(room))

    @operation("GET /rooms/{room}/doc/history", OWNER, id="doc_history")
    async def history(
        self,
        room: RoomName,
        *,
        order: Order = "asc",
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[DocumentChange]:
        """Who changed what in a room's document, in an order that every member agrees on."""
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


FEATURE = Feature("documents", events=[LACKING], services=[Documents])

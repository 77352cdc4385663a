"""Reading and editing rooms' documents.

A document is made from the logs when it is first wanted, and kept in memory. Automerge is given
changes only when a value is asked for, since each call costs as much as the document is large.
"""

import secrets
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import trio

from ...base.errors import Invalid, KithError, TooLarge
from ...ext import Node
from ..channels import Edit
from ..log import MAX_PAYLOAD
from ..store import Store
from .authoring import Author
from .changes import Action
from .graph import Version, is_within, version_of
from .history import Revision, effects
from .ledger import CHANGE_OPS, MAX_DEVICE_OPS, Entered, Ledger
from .letters import kept
from .mending import TextMender
from .ops import ROOT, Op, find
from .replica import Reading, Replica

_KEPT_DOCUMENTS = 16
_APPLY_CHANGES = 25_000
_MAX_EDIT_BYTES = MAX_PAYLOAD - (16 << 10)
_PATCHES_BETWEEN_PAUSES = 64
_EPOCH = datetime.fromtimestamp(0, UTC)


class State(NamedTuple):
    """A room's document as it now is, with counts of the edits that are not part of it."""

    value: dict[str, Any]
    heads: list[bytes]
    set_aside: int  # edits that can never be used
    waiting: int  # edits that lack something that they depend on
    void: int  # own edits that are in it only here


class TextState(NamedTuple):
    """One text of a document as it now is, for an editor that holds an earlier version."""

    exists: bool
    text: str | None  # None if something else is there, or nothing
    heads: list[bytes]
    kept: list[tuple[int, int, int]]


class Document:
    """One room's document in memory, which follows the room's edits."""

    def __init__(self, store: Store, room: bytes) -> None:
        self.ledger, self._store = Ledger(room, store.logs, store.void), store
        self._room = room
        self._reset()

    def _reset(self) -> None:
        self.graph = self.ledger.graph
        self._mender = TextMender(self.graph)
        self.author = Author(self._store.logs.own, self.graph, self._mender)
        self._replicas: list[Replica] = []

    async def refresh(self) -> None:
        while True:
            with self._store.read() as snapshot:
                more = self.ledger.read(snapshot)
            if self.graph is not self.ledger.graph or self.author.log != self._store.logs.own:
                self._reset()
            if not more:
                return
            await trio.lowlevel.checkpoint()

    async def version_at(self, heads: Sequence[bytes] | None = None) -> Version:
        if heads is None:
            return dict(self.ledger.version)
        # What was read before a removal came can still be built on.
        for head in heads:
            self.ledger.wake(head)
        await self.refresh()
        return version_of(map(self._node, heads))

    def own_void(self) -> set[tuple[bytes, int]]:
        """The log and sequence number of each void edit that the present version keeps."""
        void, room = self._store.void, self._room
        with self._store.read() as snapshot:
            return {
                at for at in void.edits(snapshot, room) if void.keeps_edits(snapshot, room, at[0])
            }

    async def void(self) -> dict[Node, Entered]:
        """The void edits that are shown here, but for those that a valid one is built on."""
        with self._store.read() as snapshot:
            shown = self._store.void.edits(snapshot, self._room)
        if not shown:
            return {}
        edits = [e for e in self.ledger.edits if (e.log, e.seq) in shown and not e.is_carried]
        for edit in edits:
            self.ledger.wake(edit.head)
        await self.refresh()
        own, version = self.own_void(), self.ledger.version
        return {
            node: edit
            for edit in edits
            if (node := self.graph.nodes.get(edit.head))
            and ((edit.log, edit.seq) in own or not node.is_in(version))
        }

    def _node(self, head: bytes) -> Node:
        """By its hash, or the beginning of that."""
        nodes = self.graph.nodes
        hashes = [head] if len(head) == 32 else [each for each in nodes if each.startswith(head)]
        if len(hashes) != 1 or hashes[0] not in nodes or nodes[hashes[0]].chain < 0:
            raise Invalid(f"heads: {head.hex()} is not known here: read the document again")
        return nodes[hashes[0]]

    def heads(self, version: Version) -> list[bytes]:
        return self.graph.heads(version)

    async def replica(self, version: Version) -> Replica:
        behind = [each for each in self._replicas if is_within(each.version, version)]
        replica = max(behind, key=_progress, default=Replica())
        # Out of the list meanwhile, so that one that is cancelled halfway is not used again.
        self._replicas = [each for each in self._replicas if each is not replica]
        nodes = self.graph.between(replica.version, version)
        for start in range(0, len(nodes), _APPLY_CHANGES):
            if start:
                await trio.lowlevel.checkpoint()
            replica.apply([node.raw for node in nodes[start : start + _APPLY_CHANGES]])
        replica.version = version
        # One for the present, and one that follows whoever reads or edits behind it.
        self._replicas = [*sorted(self._replicas, key=_progress)[-1:], replica]
        return replica

    def reading(self, replica: Replica, version: Version) -> Reading:
        """The replica holds that version, or a later one."""
        heads = None if version == replica.version else self.heads(version)
        return replica.reading(heads, self._mender.at(version))

    async def whole(self, version: Version) -> tuple[Replica, Reading]:
        """For reading all of it."""
        reading = self.reading(replica := await self.replica(version), version)
        await self._mender.prepare(reading, version)
        return replica, reading

    async def save(self) -> bytes:
        """The mends that its texts are read with are one more change, of an actor of its own."""
        replica, reading = await self.whole(version := await self.version_at())
        if texts := [*filter(reading.mends, self._mender.merged_texts(version))]:
            replica = replica.fork()
            with replica.writing(secrets.token_bytes(16), [], self._mender.at(version)) as writing:
                for text in texts:
                    writing.store_mends(text)
        return replica.save()


class Documents:
    """The documents of a home's rooms, each loaded when it is first used."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[bytes, Document] = {}
        self._locks: dict[bytes, trio.Lock] = defaultdict(trio.Lock)
        store.add_rebuilder(self._forget)

    async def _forget(self) -> None:
        self._loaded.clear()

    @asynccontextmanager
    async def open(self, room: bytes) -> AsyncGenerator[Document]:
        """Level with the views, and the caller's alone."""
        async with self._locks[room]:
            document = self._loaded.pop(room, None) or Document(self._store, room)
            self._loaded[room] = document
            if len(self._loaded) > _KEPT_DOCUMENTS:
                del self._loaded[next(iter(self._loaded))]
            await document.refresh()
            yield document

    async def heads(self, room: bytes) -> list[bytes]:
        async with self.open(room) as document:
            return document.heads(document.ledger.version)

    async def read(self, room: bytes, heads: Sequence[bytes] | None = None) -> State:
        async with self.open(room) as document:
            version, ledger = await document.version_at(heads), document.ledger
            value = (await document.whole(version))[1].value(ROOT)
            void = 0 if heads else len(document.own_void())
            return State(value, document.heads(version), ledger.set_aside, ledger.waiting, void)

    async def text(self, room: bytes, key: str, since: Sequence[bytes] | None) -> TextState:
        """What is at a key of the root, or else at the path that it spells with dots."""
        async with self.open(room) as document:
            earlier = await document.version_at(since) if since else None
            replica = await document.replica(version := await document.version_at())
            now, heads = document.reading(replica, version), document.heads(version)
            if not (found := now.get(ROOT.id, key) or find(now, key.split("."))):
                return TextState(False, None, heads, [])
            if not isinstance(text := now.value(found), str):
                return TextState(True, None, heads, [])
            runs = [(0, 0, len(text))] if earlier == version else []
            if earlier and not runs and found.action == Action.TEXT and is_within(earlier, version):
                runs = kept(document.reading(replica, earlier), now, found.id)
            return TextState(True, text, heads, runs)

    async def save(self, room: bytes) -> bytes:
        async with self.open(room) as document:
            return await document.save()

    async def edit(
        self,
        room: bytes,
        patches: Sequence[Sequence[Op]],
        heads: Sequence[bytes] | None,
        *,
        batch: bool,
    ) -> list[list[bytes]]:
        """Each patch on top of the one before, all in one commit. Returns the heads after each."""
        async with self.open(room) as document:
            replica = await document.replica(await document.version_at(heads))
            before, edits, results = replica.version, list[Edit](), list[list[bytes]]()
            spare = MAX_DEVICE_OPS - document.ledger.ops[self._store.logs.own]
            try:
                for index, ops in enumerate(patches):
                    try:
                        if nodes := document.author.edit(replica, ops):
                            spare -= sum(node.length + CHANGE_OPS for node in nodes)
                            edits.append(_edit(room, document.author.log, nodes, spare))
                    except KithError as error:
                        raise error.in_item(index) if batch else error from None
                    results.append(document.heads(replica.version))
                    if index % _PATCHES_BETWEEN_PAUSES == _PATCHES_BETWEEN_PAUSES - 1:
                        await trio.lowlevel.checkpoint()
                await self._store.write(*edits)
            except BaseException as error:
                # What is in memory may now hold changes that no log does.
                if not isinstance(error, Invalid) or replica.version is not before:
                    self._loaded.pop(room, None)
                raise
            return results

    async def history(
        self, room: bytes, after: bytes | None, most: int, *, reverse: bool
    ) -> list[Revision]:
        """In an order that every peer agrees on, in which an edit follows all that it had seen."""
        async with self.open(room) as document:
            void = await document.void()
            edits = void | dict(document.ledger.held())
            tips = sorted(edits, key=_rank)
            if after is not None:
                if after not in document.graph.nodes:
                    raise Invalid("that cursor is not from this history: start again without one")
                rank = _rank(document.graph.nodes[after])
                split = (bisect_left if reverse else bisect_right)(tips, rank, key=_rank)
                tips = tips[:split] if reverse else tips[split:]
            version = version_of(edits) if void else await document.version_at()
            replica = await document.replica(version)
            revisions: list[Revision] = []
            for tip in (tips[::-1] if reverse else tips)[:most]:
                revision = self._revision(document, edits[tip], replica.reading([tip.hash]))
                revisions.append(revision._replace(void=tip in void))
                await trio.lowlevel.checkpoint()
            return revisions

    def _revision(self, document: Document, edit: Entered, after: Reading) -> Revision:
        tip = document.graph.nodes[edit.head]
        listed = (document.graph.nodes.get(change.hash) for change in edit.changes)
        nodes = [node for node in listed if node and node.is_in(tip.version)]
        with self._store.read() as snapshot:
            author = snapshot.directory.author(edit.log) or ""
        time = _EPOCH + timedelta(milliseconds=edit.sent_at)
        return Revision(tip.hash, author, edit.maker, time, *effects(document.graph, nodes, after))


def _progress(replica: Replica) -> int:
    return sum(replica.version.values())


def _rank(node: Node) -> tuple[int, bytes]:
    return node.height, node.hash


def _edit(room: bytes, maker: bytes, nodes: Sequence[Node], spare: int) -> Edit:
    if sum(len(node.raw) + 5 for node in nodes) > _MAX_EDIT_BYTES:
        raise TooLarge(f"one patch takes at most {_MAX_EDIT_BYTES:,} bytes: split it")
    if spare < 0:
        raise TooLarge(
            f"a device changes at most {MAX_DEVICE_OPS:,} values and letters in one room: "
            "go on in a new room"
        )
    return Edit(room, [node.raw for node in nodes], maker)

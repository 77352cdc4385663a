"""Writing a forked log's branches again, each entry once however many peers hold it."""

from collections.abc import AsyncIterable, AsyncIterator

import trio

from .channels import Branch, Clear, is_room, room_of
from .channels.payloads import Form, header
from .channels.streams import WORDS
from .log import Entry, Holdings, Run
from .projections import Snapshot
from .store import Store

# By the digests of payloads, and by the names of whole branches. A crash only repeats some.
_RECORDS = "inherited"
# Streams that are not written again from this home's own branch. What it wrote there rested on
# settings that were out of date, so their features decide anew. They are named here because a
# fork may be mended while those features are not loaded.
UNREPEATED = frozenset({f"{WORDS}folders"})
_READ_BYTES = 256 << 10
_REPEATABLE = tuple(
    header(form)[:2] for form in (Form.ERASURE, Form.CITATION, Form.ACT, Form.REVOCATION)
)


def _tells_apart(last: Entry) -> bool:
    """Whether no other branch can end in this entry. Two can make the very same erasure."""
    return last.erasable or not (last.payload or b"").startswith(_REPEATABLE)


class Inheritance:
    """Writes under this home's new key what its forked logs held, so that none of it is lost."""

    def __init__(self, store: Store) -> None:
        self._store, self._logs = store, store.logs
        self._writing = trio.Lock()

    def logs(self) -> list[bytes]:
        """Those that this home wrote and that have forked. A revoked one may be a thief's."""
        forked = [log for log in self._store.former if self._logs.stops.get(log)]
        with self._store.read() as snapshot:
            return [log for log in forked if not snapshot.directory.is_revoked(self._store.me, log)]

    def is_held(self, run: Run, stated: Holdings) -> bool:
        """Whether all of a peer's branch is part of the one held here."""
        ours = self._logs.holdings(run, stated.next)
        if (ours.next, ours.leaf) != stated[1:3] or self._logs.head(run).lacking:
            return False
        return all(
            map(_tells_apart, self._logs.read(run, max(0, ours.next - 1), min(ours.next, 1)))
        )

    async def take_own(self, run: Run) -> None:
        async def held() -> AsyncIterator[list[Entry]]:
            seq = 0
            while entries := self._logs.read(run, seq, about_bytes=_READ_BYTES):
                yield entries
                seq += len(entries)

        await self.take(run, self._logs.head(run).leaf, self._logs.own, held())

    async def take(
        self, run: Run, leaf: bytes, holder: bytes, branch: AsyncIterable[list[Entry]]
    ) -> None:
        """The branch that ends in this leaf. It is not read if it has been before."""
        with self._store.read() as snapshot:
            # It is read again if a seat in its room comes later.
            name = run.key + leaf + bytes([self._may_write(snapshot, run)])
            if snapshot.records(_RECORDS).get_many([name, name + holder]):
                return
        left_out = UNREPEATED if holder == self._logs.own else ()
        reader, is_whole = Branch(run, self._store.device, self._logs.forked, left_out), True
        last: list[Entry] = []
        async for entries in branch:
            last = entries[-1:] or last
            is_whole = is_whole and all(entry.payload is not None for entry in entries)
            async with self._writing:
                await self._write(run, reader, entries)
        # What one holder lacks or keeps back, another may give.
        if not reader.is_early:
            await self._note([name if is_whole and all(map(_tells_apart, last)) else name + holder])

    def _may_write(self, snapshot: Snapshot, run: Run) -> bool:
        roster = snapshot.roster(room_of(run.channel))
        return not is_room(run.channel) or bool(roster and self._store.me in roster.members)

    async def _write(self, run: Run, reader: Branch, entries: list[Entry]) -> None:
        with self._store.read() as snapshot:
            found = {entry.digest: item for entry, item in reader.items(snapshot.txn, entries)}
            done = snapshot.records(_RECORDS).get_many(found)
        due = {digest: item for digest, item in found.items() if digest not in done}
        # Acts first, since they say for whom the rest is.
        acts = {digest: item for digest, item in due.items() if isinstance(item, Clear)}
        await self._store.write(*acts.values())
        with self._store.read() as snapshot:
            may_write = self._may_write(snapshot, run)
        rest = [digest for digest in due if may_write and digest not in acts]
        await self._store.write(*(due[digest] for digest in rest))
        await self._note([*acts, *rest])

    async def _note(self, keys: list[bytes]) -> None:
        if keys:
            rows = [(key, b"") for key in keys]
            await self._store.engine.edit(lambda now: now.records(_RECORDS).put_many(rows))

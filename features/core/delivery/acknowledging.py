"""Writing acks or receipts to each peer, so that a run of their entries costs only a few."""

from collections import defaultdict
from collections.abc import Callable

import trio

from ....store import Post, Snapshot, Store, Topic
from ..coalescing import LOOK_SECONDS, Coalescer
from ..contacts import Contacts, Trust


class Acknowledger:
    """`due` gives what is yet to be told to a peer. A busy peer never holds up a quiet one."""

    def __init__(
        self, store: Store, contacts: Contacts, due: Callable[[Snapshot, str], list[Post]]
    ) -> None:
        self._store, self._contacts, self._due = store, contacts, due
        self._coalescers = defaultdict[str, Coalescer](Coalescer)

    async def acknowledge(self, topics: set[Topic] | None) -> set[bytes]:
        """Answer in these topics' channels. Returns those in which to do so again at once."""
        people, posts, held = self._contacts.people, list[Post](), set[bytes]()
        with self._store.read() as snapshot:
            for peer in people.peers_in(topics):
                is_heeded = peer != people.me and people.trust(peer) is not Trust.BLOCKED
                if not (due := self._due(snapshot, peer) if is_heeded else []):
                    self._coalescers[peer].drop()
                elif self._coalescers[peer].is_ready(due):
                    posts += due
                else:
                    held.add(due[0].channel.id)
        await self._store.write(*posts)
        if held:
            await trio.sleep(LOOK_SECONDS)
        return held

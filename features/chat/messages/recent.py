"""The arrivals under which messages are listed, so that listing them reads no other event.

The inbox has those of received messages. Those of sent ones are kept here, as stretches of
consecutive numbers. They are only candidates: a reader checks each.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from ....store import Snapshot, Store
from ....store.channels import Newcomers
from ....store.database import u64
from ...contract import Service, reacts_to
from ...core.delivery import QUIET, carries_messages, is_message

# By a stretch's first number: how many it has.
_SENT = "sent"
# Has a row once the arrivals from before this index was kept are in it too.
_COMPLETE = "sent complete"
_STRIDE = 5000


def note_sent(snapshot: Snapshot, me: str, arrived: Sequence[Newcomers]) -> None:
    for first, topic, author, ids, types in arrived:
        if author == me and carries_messages(topic) and not QUIET.issuperset(types):
            snapshot.records(_SENT).put(u64(first), u64(len(ids)))


def listed_before(
    snapshot: Snapshot, number: int | None, received: Iterable[tuple[int, bytes]]
) -> Iterator[tuple[int, bytes]]:
    """Numbers and ids, the latest first. `received` is the inbox's, from the same number."""
    if not snapshot.records(_COMPLETE).get(b"+"):
        return (each[:2] for each in snapshot.timeline.arrivals(number, reverse=True))
    return _distinct(heapq.merge(_sent_before(snapshot, number), received, reverse=True))


def _distinct(rows: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    lowest = float("inf")
    for number, id in rows:
        if number < lowest:
            lowest = number
            yield number, id


def _sent_before(snapshot: Snapshot, number: int | None) -> Iterator[tuple[int, bytes]]:
    start = None if number is None else u64(number)
    for key, count in snapshot.records(_SENT).after(start, reverse=True):
        first = int.from_bytes(key)
        end = first + int.from_bytes(count)
        arrivals = snapshot.timeline.arrivals(min(end, number or end), reverse=True)
        yield from (each[:2] for each in takewhile(lambda a, n=first: a.number >= n, arrivals))


@dataclass(eq=False)
class EarlierSent(Service):
    """Adds the messages that a home sent under a release which kept no such index."""

    store: Store

    @reacts_to()
    async def _complete(self, _: object) -> None:
        with self.store.read() as snapshot:
            if snapshot.records(_COMPLETE).get(b"+"):
                return
            last = snapshot.timeline.last_arrival
        done = 0
        while done < last:
            with self.store.read() as snapshot:
                reached, events = snapshot.timeline.arrived_after(done, _STRIDE)
            # One that is not here now may be void, and shown all the same, or may come back.
            numbers = [
                number
                for number, event in events.items()
                if not event or (event.author == self.store.me and is_message(event))
            ]
            await self.store.engine.edit(partial(_add, numbers))
            done = reached if reached > done else last
        await self.store.engine.edit(lambda now: now.records(_COMPLETE).put(b"+", b"+"))


def _add(numbers: list[int], snapshot: Snapshot) -> None:
    sent = snapshot.records(_SENT)
    keys = sorted(map(u64, numbers))
    there = sent.get_many(keys)
    sent.put_many([(key, u64(1)) for key in keys if key not in there])

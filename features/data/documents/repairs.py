"""Mending a document after a fork: a device says which edits it lacks, and others repost them."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ....store import Channel, Event, Kind, Run, Store, Topic
from ....store import documents as stored
from ....store.channels import DOCUMENT, Item
from ....store.documents import repair
from ...contract import Service, Stream, Value, on_append, reacts_to
from ...core.rooms import Rooms

_Heads = Annotated[
    list[Annotated[str, Field(pattern="^([0-9a-fA-F]{2}){4,32}$")]],
    Field(max_length=repair.MAX_HASHES),
]


class MissingEdits(Value):
    """The edits that a forked log has left a device without, and the heads that it has."""

    missing: _Heads
    have: _Heads


LACKING = Stream("kith.lacking", [Kind.ROOM], {"lacking": MissingEdits}, version=2)


def _lack_in(event: Event) -> repair.Lack:
    said = LACKING.decode(event)
    return repair.Lack([*map(bytes.fromhex, said.missing)], [*map(bytes.fromhex, said.have)])


@dataclass(eq=False)
class DocumentRepairs(Service):
    """Asks for the edits that this device lacks, and reposts those that others ask for."""

    store: Store
    rooms: Rooms
    documents: stored.Documents

    @on_append()
    def _look_for_forks(self, runs: set[Run]) -> None:
        if (stops := self.store.logs.stops) and any(stops.get(run.log) for run in runs):
            self._repair.wake()

    @reacts_to(DOCUMENT, LACKING)
    async def _repair(self, topics: set[Topic] | None) -> None:
        logs, rooms = self.store.logs, self.rooms.known.rooms
        for room in list(rooms) if topics is None else {each.channel for each in topics}:
            held = rooms.get(room)
            if held and held.is_member and (forked := repair.forked_in(logs, room)):
                async with self.documents.open(room) as document:
                    lacks = self._lacks(room)
                    items: list[Item] = [*repair.carrying(document, logs, room, lacks)]
                    if (lack := repair.lack_of(document, forked)) and lack not in lacks:
                        missing, have = ([head.hex() for head in heads] for heads in lack)
                        body = MissingEdits(missing=missing, have=have)
                        items.append(LACKING.post(Channel(room), body))
                await self.store.write(*items)

    def _lacks(self, room: bytes) -> list[repair.Lack]:
        """What each device last said that it lacks."""
        with self.store.read() as snapshot:
            newest = {each.log: each for each in snapshot.scan(Topic(room, LACKING.name))}
        return [*map(_lack_in, newest.values())]

"""Each token's mailbox. It tells of this node's past, so a rebuild keeps it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from ....store import Event, Snapshot, Store
from ....store.database import Table, u64
from .trail import Trail
from .values import Agent

_WAITING, _OWN, _WRITTEN = "mail", "mailed", "written"


def box_name(agent: Agent, peer: str) -> str:
    """The built-in agent has a token for each conversation."""
    return f"{agent.id}/{peer if agent.kind == 'builtin' else ''}"


def _rows(snapshot: Snapshot, table: str, box: str) -> Table:
    return snapshot.records(table).under(box.encode() + b"\0")


def boxes_with_mail(snapshot: Snapshot, agent: Agent) -> Iterator[str]:
    rows, start = snapshot.records(_WAITING).under(agent.id.encode()), b""
    while row := next(rows.scan(start), None):
        yield agent.id + row[0][:-9].decode()
        start = row[0][:-9] + b"\1"


def count_waiting(snapshot: Snapshot, agent: Agent) -> int:
    return len(snapshot.records(_WAITING).under(agent.id.encode()).keys())


def enqueue(snapshot: Snapshot, box: str, arrival: bytes, id: bytes) -> None:
    own, waiting = _rows(snapshot, _OWN, box), _rows(snapshot, _WAITING, box)
    if not waiting.get(own.get(id) or b"-"):
        waiting.put(arrival, id)
        own.put(id, arrival)


class TokenMail:
    """One token's waiting mail, numbered by arrival, and its `Trail`."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self.name = store, name
        with store.read() as snapshot:
            row = snapshot.records("trails").get(name.encode())
        self.trail = Trail.model_validate_json(row) if row else Trail()

    def waiting(self, most: int) -> list[int]:
        with self._store.read() as snapshot:
            rows = islice(_rows(snapshot, _WAITING, self.name).scan(), most)
            return [int.from_bytes(key) for key, _ in rows]

    def event(self, number: int) -> Event | None:
        with self._store.read() as snapshot:
            id = _rows(snapshot, _WAITING, self.name).get(u64(number))
            return snapshot.timeline.get(id) if id else None

    def has_had(self, snapshot: Snapshot, event: Event) -> bool:
        """Whether the event was given to the token as mail, and so confines it."""
        number = _rows(snapshot, _OWN, self.name).number(event.id)
        return 0 < number <= self.trail.given and event.author in self.trail.audience

    def wrote_in(self, snapshot: Snapshot, event: Event) -> int | None:
        """The `Trail.spell` in which this token wrote the event, or None if it did not."""
        row = _rows(snapshot, _WRITTEN, self.name).get(event.id)
        return None if row is None else int.from_bytes(row)

    async def save(
        self, finished: Iterable[int] = (), *, dropped: Iterable[int] = (), written: bytes = b""
    ) -> None:
        trail, numbers = self.trail, set(finished)
        trail.done = max((trail.done, *numbers))
        for turn in trail.turns:
            turn.is_open &= turn.number not in numbers

        def write(snapshot: Snapshot) -> None:
            snapshot.records("trails").put(self.name.encode(), saved)
            # A retry must not make an old message new.
            if written and _rows(snapshot, _WRITTEN, self.name).get(written) is None:
                _rows(snapshot, _WRITTEN, self.name).put(written, u64(spell))
            for number in (*numbers, *dropped):
                _rows(snapshot, _WAITING, self.name).delete(u64(number))

        saved, spell = trail.model_dump_json().encode(), trail.spell
        await self._store.engine.edit(write)

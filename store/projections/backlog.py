"""What each recorder has missed while its feature was not loaded, and telling it of that later.

A recorder has a stored row of gaps, each a range of arrival numbers. A start without the recorder
opens a gap, and the next start with it works through the gap. Ordinary steps write nothing here.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from ...base import cbor
from ..channels import Event, Newcomers
from ..database import Database, u64
from ..log import Head, Run
from .recorders import Recorder, commit_recorded
from .snapshot import Snapshot

_GAPS, _REFOLDED = "recorders", "refolded"
# The row for recorders that have none of their own, since this home has never loaded them.
_OTHERS = "*"
_STRIDE = 2000

# Gives the event with an id, or else a void one that is still shown.
Lookup = Callable[[Snapshot, bytes], Event | None]


class _Gap(NamedTuple):
    after: int
    last: int | None  # None while the gap still grows


def _gaps_in(snapshot: Snapshot) -> dict[str, list[_Gap]]:
    rows = snapshot.records(_GAPS).scan()
    return {name.decode(): [_Gap(*gap) for gap in cbor.decode_trusted(row)] for name, row in rows}


def _save(snapshot: Snapshot, name: str, gaps: Iterable[_Gap]) -> None:
    rows, row = snapshot.records(_GAPS), cbor.encode([[*gap] for gap in gaps])
    # An unchanged row is not written, so that a full disk still opens.
    if rows.get(name.encode()) != row:
        rows.put(name.encode(), row)


def _is_open(gaps: list[_Gap]) -> bool:
    return bool(gaps) and gaps[-1].last is None


def unrecorded_since(snapshot: Snapshot) -> int | None:
    """The last arrival before every recorder was left out, or None if one is loaded."""
    stored = _gaps_in(snapshot).values()
    return max(gaps[-1].after for gaps in stored) if stored and all(map(_is_open, stored)) else None


def is_refolded(snapshot: Snapshot, event: Event) -> bool:
    """Whether the event is no news: the logs had it before the views and the journal were lost."""
    return event.seq < snapshot.records(_REFOLDED).number(Run(event.log, event.channel).key)


class Backlog:
    """The named recorders of one node. Each joins `live` once it has missed nothing."""

    def __init__(self, live: list[Recorder]) -> None:
        self._live, self._named = live, dict[str, Recorder]()

    def add(self, name: str, recorder: Recorder) -> None:
        """Call it before the start. The name is stored."""
        if self._named.setdefault(name, recorder) is not recorder:
            raise TypeError(f"two recorders are called {name}")

    def note_absent(self, snapshot: Snapshot, heads: Mapping[Run, Head]) -> None:
        """Open a gap for each recorder that is not loaded. Call it before anything is admitted."""
        stored, last = _gaps_in(snapshot), snapshot.timeline.last_arrival
        if not stored and not last:
            rows = sorted((run.key, u64(head.count)) for run, head in heads.items())
            snapshot.records(_REFOLDED).put_many(rows)
        # An earlier release always ran its recorders, so they have missed nothing so far.
        others = stored.setdefault(_OTHERS, [_Gap(last, None)])
        for name, gaps in (dict.fromkeys(self._named, others) | stored).items():
            if name not in self._named:
                gaps = gaps if _is_open(gaps) else [*gaps, _Gap(last, None)]
            elif gaps[-1:] == [_Gap(last, None)]:
                gaps = gaps[:-1]
            _save(snapshot, name, gaps)
        self._enlist(snapshot)

    def close_gaps(self, snapshot: Snapshot) -> None:
        """End the loaded recorders' gaps here. Steps tell them of whatever comes later."""
        stored, last = _gaps_in(snapshot), snapshot.timeline.last_arrival
        for name in self._named:
            if _is_open(gaps := stored[name]):
                _save(snapshot, name, [*gaps[:-1], _Gap(gaps[-1].after, last)])
        self._enlist(snapshot)

    def _enlist(self, snapshot: Snapshot) -> None:
        stored = _gaps_in(snapshot)
        self._live[:] = [each for each in self._live if each not in self._named.values()]
        self._live += [each for name, each in self._named.items() if not _is_open(stored[name])]

    async def catch_up(self, database: Database, lookup: Lookup) -> bool:
        """Work through the closed gaps, once the views are level. Returns whether there was one."""
        with database.read() as txn:
            stored = _gaps_in(Snapshot(txn))
        gaps = sorted({gap for name in self._named for gap in stored[name]})
        for after, last in gaps:
            names = [name for name in self._named if (after, last) in stored[name]]
            recorders = [self._named[name] for name in names]
            while last and after < last:
                with database.read() as txn:
                    ahead = list(islice(Snapshot(txn).timeline.arrivals(after), _STRIDE))
                end = min(ahead[-1].number, last) if len(ahead) == _STRIDE else last
                take = partial(self._take, names, _Gap(after, last), end, lookup)
                await database.run(partial(commit_recorded, database, recorders, take), small=False)
                after = end
        return bool(gaps)

    def _take(
        self, names: list[str], gap: _Gap, end: int, lookup: Lookup, snapshot: Snapshot
    ) -> list[Newcomers]:
        """Take the arrivals up to `end` out of these recorders' gap. Returns the new events."""
        timeline = snapshot.timeline
        arrivals = [*takewhile(lambda each: each.number <= end, timeline.arrivals(gap.after))]
        new, left = list[Newcomers](), list[_Gap]()
        for number, id, _ in arrivals:
            event, is_first = lookup(snapshot, id), number == timeline.first_arrival(id)
            # Readers' cursors went past the messages that no recorder listed, so those arrive anew.
            if event and not event.stream and len(names) == len(self._named):
                number = timeline.move_arrival(number)
            if event and is_first:
                _append(new, number, event)
            elif is_first:  # damage hides the event, so each later start looks for it again
                after = left.pop().after if left and left[-1].last == number - 1 else number - 1
                left.append(_Gap(after, number))
        if end != gap.last:
            left.append(_Gap(end, gap.last))
        stored = _gaps_in(snapshot)
        for name in names:
            _save(snapshot, name, sorted([*(each for each in stored[name] if each != gap), *left]))
        return new


def _append(new: list[Newcomers], number: int, event: Event) -> None:
    last = new[-1] if new else None
    following = last and (last.first + len(last.ids), last.topic, last.author)
    if following != (number, event.topic, event.author):
        new.append(Newcomers(number, event.topic, event.author, [], []))
    new[-1].ids.append(event.id)
    new[-1].types.append(event.type)

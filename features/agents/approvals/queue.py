"""Approvals as events in `self`: one asks, any device decides, and the one that asked acts.

Devices that are apart may decide differently, and their clocks cannot say who was first. So no
decision holds by its order. The acting device records that it begins before it does anything, and
that settles it. Until then a closing beats a refusal, and a refusal beats an approval.
"""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from ....crypto import to_did
from ....store import Channel, Event, Kind, Projection, Snapshot, View
from ...contract import Hex, Value
from .values import Answer, ApprovalState, Asking

STREAM = "kith.approvals"
ASKED, DECIDED, BEGUN, DONE = "asked", "decided", "begun", "done"

_PRECEDENCE = "closed", "refused", "approved", "pending"

_ENTRY = b"e"  # + id
_SUBJECT = b"s"  # + subject: the id of the newest
_ALL, _PENDING, _DUE, _OVERRULED = b"a", b"p", b"d", b"o"  # + place: the asker


class Asked(Asking):
    subject: Hex  # equal for the same request made again
    token: str | None = None  # the agent's


class Decided(Value):
    state: ApprovalState
    always: bool = False
    file: str | None = None
    sent: str | None = None  # the message that no longer needed it


class Done(Value):
    result: str | None = None
    error: str | None = None


class Entry(Value):
    """One approval: all that was decided about it, and what was done."""

    place: str
    asker: str  # a token, or a peer
    device: str  # the one that is to act on it
    decisions: tuple[tuple[Decided, datetime], ...] = ()
    begun: Decided | None = None  # the decision that was acted on
    done: Done | None = None

    @property
    def id(self) -> str:
        return self.place[16:]

    @property
    def state(self) -> ApprovalState:
        if self.begun or self.done:
            return "approved"
        said: list[ApprovalState] = ["pending", *(each.state for each, _ in self.decisions)]
        return min(said, key=_PRECEDENCE.index)

    @property
    def decided(self) -> Decided | None:
        """The decision that holds. Of several approvals, one with options goes first."""
        agreeing = (each for each, _ in self.decisions if each.state == self.state)
        return self.begun or min(agreeing, key=lambda d: not (d.always or d.file), default=None)

    @property
    def decided_at(self) -> datetime | None:
        """When the decision that holds was made, or else the first."""
        agreeing = [at for each, at in self.decisions if each == self.decided]
        return next(iter(agreeing or (at for _, at in self.decisions)), None)

    @property
    def is_open(self) -> bool:
        """Whether it can still be refused or closed."""
        return self.state in ("pending", "approved") and not (self.begun or self.done)

    def fulfils(self, decided: Decided) -> bool:
        """Whether all that a decision asks for is in the one that holds."""
        if not (held := self.decided) or held.state != decided.state:
            return False
        return decided.always <= held.always and decided.file in (None, held.file)

    @property
    def overruled(self) -> Answer | None:
        """An answer of the owner's that does not hold."""
        lost = {each.state for each, _ in self.decisions if not self.fulfils(each)}
        return next((each for each in ("refused", "approved") if each in lost), None)


def _after(entry: Entry, event: Event) -> Entry:
    if event.type == DONE:
        return entry.model_copy(update={"done": Done.model_validate(event.body)})
    decided = Decided.model_validate(event.body)
    if event.type == BEGUN:
        return entry.model_copy(update={"begun": entry.begun or decided})
    return entry.model_copy(update={"decisions": (*entry.decisions, (decided, event.time))})


class Queue(Projection):
    """Every approval, and lists of those that wait, are to be acted on, or were overruled."""

    name = "approvals"
    version = 2
    stream = STREAM
    kinds = (Kind.SELF,)

    def apply(self, event: Event, view: View) -> None:
        if event.type == ASKED:
            asked = Asked.model_validate(event.body)
            asker = asked.token or asked.peer or ""
            entry = Entry(place=event.place.hex(), asker=asker, device=to_did(event.log))
            view.put(_SUBJECT + asked.subject.encode(), event.id)
        else:
            row = view.get(_ENTRY + (event.reply_to or b""))
            entry = _after(Entry.model_validate_json(row or b""), event)
        place = bytes.fromhex(entry.place)
        view.put(_ENTRY + place[8:], entry.model_dump_json().encode())
        for index, is_listed in (
            (_ALL, True),
            (_PENDING, entry.state == "pending"),
            (_DUE, entry.state == "approved" and not entry.done),
            (_OVERRULED, entry.overruled),
        ):
            if is_listed:
                view.put(index + place, entry.asker.encode())
            else:
                view.delete(index + place)


class Reader:
    def __init__(self, snapshot: Snapshot, me: str) -> None:
        self._view = snapshot.view(Queue, Channel.own(me).id)

    def entry(self, id: bytes) -> Entry | None:
        row = self._view.get(_ENTRY + id)
        return Entry.model_validate_json(row) if row else None

    def about(self, subject: str) -> Entry | None:
        id = self._view.get(_SUBJECT + subject.encode())
        return self.entry(id) if id else None

    def _listed(self, index: bytes, after: bytes | None, reverse: bool) -> Iterator[Entry]:
        rows = self._view.under(index).after(after, reverse=reverse)
        return filter(None, (self.entry(place[8:]) for place, _ in rows))

    def pending(self, after: bytes | None = None) -> Iterator[Entry]:
        return self._listed(_PENDING, after, False)

    def newest(self, after: bytes | None) -> Iterator[Entry]:
        return self._listed(_ALL, after, True)

    def due(self) -> Iterator[Entry]:
        return self._listed(_DUE, None, False)

    def overruled(self) -> Iterator[Entry]:
        return self._listed(_OVERRULED, None, False)

    def open_of(self, asker: str) -> list[Entry]:
        rows = chain(self._view.under(_PENDING).scan(), self._view.under(_DUE).scan())
        entries = (self.entry(place[8:]) for place, by in rows if by == asker.encode())
        return [entry for entry in entries if entry and entry.is_open]

    def pending_of(self, asker: str) -> list[bytes]:
        return [
            place[8:] for place, by in self._view.under(_PENDING).scan() if by == asker.encode()
        ]

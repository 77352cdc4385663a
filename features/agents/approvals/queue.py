"""Approvals as events in `self`: one asks, any device decides, and the one that asked acts.

Devices that are apart may decide differently, and their clocks cannot say who was first. So no
decision holds by its order. The acting device records that it begins before it does anything, and
that settles it. Until then a closing beats a refusal, and a refusal beats an approval.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from ....crypto import to_did
from ....store import Channel, Event, Kind, Snapshot, View
from ...contract import Hex, Stream, Table, TypedProjection, Value
from .values import Answer, ApprovalState, Asking

_PRECEDENCE = "closed", "refused", "approved", "pending"


class Proposed(Asking):
    """Puts a request before the owner."""

    subject: Hex  # equal for the same request made again
    token: str | None = None  # the agent's


class Decided(Value):
    """An answer, or a closing. As the type `begun`, it is the answer that is being acted on."""

    state: ApprovalState
    always: bool = False
    file: str | None = None
    sent: str | None = None  # the message that no longer needed it


class Done(Value):
    """What came of acting on an approval."""

    result: str | None = None
    error: str | None = None


ASKED, BEGUN = "asked", "begun"
APPROVALS = Stream[Proposed | Decided | Done](
    "kith.approvals",
    [Kind.SELF],
    {ASKED: Proposed, "decided": Decided, BEGUN: Decided, "done": Done},
)


class ApprovalEntry(Value):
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


# By id. Each index lists the oldest first.
_ENTRIES = Table(
    "entries",
    ApprovalEntry,
    indexes={
        "all": lambda e: e.place,
        "pending": lambda e: e.place if e.state == "pending" else None,
        "due": lambda e: e.place if e.state == "approved" and not e.done else None,
        "overruled": lambda e: e.place if e.overruled else None,
        "open": lambda e: (e.asker, e.place) if e.is_open else None,
    },
)
# By subject: the id of the newest approval about it.
_NEWEST = Table("newest", str)
Listing = Literal["all", "pending", "due", "overruled"]


class ApprovalProjection(TypedProjection):
    """Every approval, and lists of those that wait, are to be acted on, or were overruled."""

    name = "approvals"
    events = APPROVALS
    version = 3

    def update(self, event: Event, body: Proposed | Decided | Done, view: View) -> None:
        entries = _ENTRIES(view)
        if isinstance(body, Proposed):
            asker = body.token or body.peer or ""
            entry = ApprovalEntry(place=event.place.hex(), asker=asker, device=to_did(event.log))
            _NEWEST(view)[body.subject] = entry.id
        else:
            entry = entries[(event.reply_to or b"").hex()]
            if isinstance(body, Done):
                entry = entry.model_copy(update={"done": body})
            elif event.type == BEGUN:
                entry = entry.model_copy(update={"begun": entry.begun or body})
            else:
                decisions = *entry.decisions, (body, event.time)
                entry = entry.model_copy(update={"decisions": decisions})
        entries[entry.id] = entry


class ApprovalTable:
    """The owner's approvals in one snapshot."""

    def __init__(self, snapshot: Snapshot, me: str) -> None:
        view = snapshot.view(ApprovalProjection, Channel.own(me).id)
        self._timeline = snapshot.timeline
        self._entries, self._newest = _ENTRIES(view), _NEWEST(view)

    def entry(self, id: bytes) -> ApprovalEntry | None:
        return self._entries.get(id.hex())

    def asked(self, entry: ApprovalEntry) -> Proposed:
        event = self._timeline.get(bytes.fromhex(entry.id))
        return Proposed.model_validate(event and event.body)

    def about(self, subject: str) -> ApprovalEntry | None:
        id = self._newest.get(subject)
        return self._entries.get(id) if id else None

    def listed(self, listing: Listing, after: bytes | None = None) -> Iterator[ApprovalEntry]:
        """Oldest first, but `all` is newest first. `after` is the place of one that was given."""
        last = (after.hex(), after[8:].hex()) if after else None
        return self._entries.values(index=listing, after=last, reverse=listing == "all")

    def open_of(self, asker: str) -> Iterator[ApprovalEntry]:
        return self._entries.values(asker, index="open")

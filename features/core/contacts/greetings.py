"""How two owners tell each other that they are contacts, in their direct channel."""

from typing import NamedTuple

from pydantic import Field

from ....crypto import to_did
from ....store import Channel, Event, Kind, Post, Snapshot, View
from ...contract import Stream, Table, TypedProjection, Value
from ..tickets import Ticket
from .values import Outcome

GREETINGS = "kith.greetings"


class Hello(Value):
    """Says "you are my contact", and may present a ticket to the one device that issued it."""

    ticket: Ticket | None = None
    device: str | None = Field(default=None, max_length=64)


class HelloAnswer(Value):
    """What that device decided about the ticket in the hello with this id."""

    hello: str = Field(max_length=64)
    outcome: Outcome


GREETING_EVENTS = Stream[Hello | HelloAnswer](
    GREETINGS, [Kind.DIRECT], {"hello": Hello, "answer": HelloAnswer}
)
_HELLOS = Table("hellos", tuple[str, Hello])  # each after its event's id
_ANSWERS = Table("answers", HelloAnswer)


def greeting(me: str, peer: str, body: Hello | HelloAnswer) -> Post:
    return GREETING_EVENTS.post(Channel.between(me, peer), body)


class Greetings(TypedProjection):
    """Each side's newest hello and newest answer."""

    name = "greetings"
    events = GREETING_EVENTS
    version = 2

    def update(self, event: Event, body: Hello | HelloAnswer, view: View) -> None:
        if isinstance(body, Hello):
            _HELLOS(view)[event.author] = event.id.hex(), body
        else:
            _ANSWERS(view)[event.author] = body


class Exchange(NamedTuple):
    """One side's newest hello, and the other's answer to it if there is one."""

    id: str
    hello: Hello
    outcome: Outcome | None
    # Also by an answer to an earlier hello, which a restored device repeats with no ticket.
    is_accepted: bool


def exchange_in(snapshot: Snapshot, caller: str, called: str) -> Exchange | None:
    view = snapshot.view(Greetings, Channel.between(caller, called).id)
    if (said := _HELLOS(view).get(caller)) is None:
        return None
    (id, hello), answer = said, _ANSWERS(view).get(called)
    outcome = answer.outcome if answer and answer.hello == id else None
    stands = outcome if hello.ticket or not answer else answer.outcome
    return Exchange(id, hello, outcome, is_accepted=stands == "accepted")


def has_greeted(snapshot: Snapshot, peer: str, me: str) -> bool:
    return exchange_in(snapshot, peer, me) is not None


def awaits_decision(snapshot: Snapshot, me: str, device: bytes, peer: str) -> Exchange | None:
    """The peer's hello, if it presents a ticket on which this device has yet to decide."""
    found = exchange_in(snapshot, peer, me)
    ours = found and found.hello.ticket and found.hello.device == to_did(device)
    return found if found and ours and found.outcome is None else None

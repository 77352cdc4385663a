"""Events of the contact book, in `self`, and of two owners greeting, in their direct channel."""

from typing import TypeVar

from pydantic import Field

from ....crypto import to_did
from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ...contract import Value
from ..tickets import Ticket, digest_of
from . import grants
from .grants import GRANT, Bond, Held, Roll, Use, Withdrawal
from .records import Change, Issued, Record
from .values import Outcome, Trust

CONTACTS = "kith.contacts"
GREETINGS = "kith.greetings"

V = TypeVar("V", bound=Value)


class Hello(Value):
    """Says "you are my contact", and may present a ticket to the one device that issued it."""

    ticket: Ticket | None = None
    device: str | None = Field(default=None, max_length=64)


class Answer(Value):
    hello: str = Field(max_length=64)
    outcome: Outcome


_TYPES = {
    Record: "contact",
    Change: "contact",
    Issued: "invite",
    Roll: "roll",
    Use: "use",
    Withdrawal: "withdrawal",
    Bond: "bond",
}


def contact_post(me: str, value: Record | Issued | Roll | Use | Withdrawal | Bond) -> Post:
    kind = _TYPES[type(value)]
    return Post(Channel.own(me), CONTACTS, kind, value.model_dump(mode="json", exclude_unset=True))


post = contact_post


def referral(me: str, record: Record) -> Post:
    """It has no effect on one who is in the book, whichever device put them there."""
    return contact_post(me, record)._replace(type="referral")


def greeting(me: str, peer: str, value: Hello | Answer) -> Post:
    kind = "hello" if isinstance(value, Hello) else "answer"
    return Post(Channel.between(me, peer), GREETINGS, kind, value.model_dump())


class ContactBook(Projection):
    name = "contacts"
    stream = CONTACTS
    kinds = (Kind.SELF,)
    version = 6

    def apply(self, event: Event, view: View) -> None:
        if event.type == "contact":
            change = Change.model_validate(event.body)
            key = b"c" + change.address.encode()
            record = _parse(Record, view.get(key)) or Record(address=change.address)
            view.put(key, _sparse(change.applied_to(record)))
        elif event.type == "referral":
            # Only the owner gives a tier, whatever the device that took this up wrote.
            record = Record.model_validate({**event.body, "trust": Trust.PUBLIC})
            if view.get(key := b"c" + record.address.encode()) is None:
                view.put(key, _sparse(record))
        elif event.type == "invite":
            invite = Issued.model_validate(event.body)
            view.put(b"i" + invite.digest.encode(), invite.model_dump_json().encode())
        elif event.type == "roll":
            grants.apply_roll(Roll.model_validate(event.body), view)
        elif event.type == "use":
            grants.apply_use(Use.model_validate(event.body), view)
        elif event.type == "bond":
            grants.apply_bond(Bond.model_validate(event.body), view)
        elif event.type == "withdrawal":
            grants.apply_withdrawal(Withdrawal.model_validate(event.body), event.author, view)


def _sparse(record: Record) -> bytes:
    """An alias that was removed differs from one never set, which a grant may fill in."""
    return record.model_dump_json(exclude_unset=True).encode()


class Greetings(Projection):
    """Each side's newest hello, after its id, and newest answer."""

    name = "greetings"
    stream = GREETINGS
    kinds = (Kind.DIRECT,)

    def apply(self, event: Event, view: View) -> None:
        author = event.author.encode()
        if event.type == "hello":
            hello = Hello.model_validate(event.body)
            view.put(b"h" + author, event.id + hello.model_dump_json().encode())
        elif event.type == "answer":
            view.put(b"a" + author, Answer.model_validate(event.body).model_dump_json().encode())


def _parse(kind: type[V], row: bytes | None) -> V | None:
    return kind.model_validate_json(row) if row else None


def grants_in(snapshot: Snapshot, me: str, peer: str = "") -> dict[str, list[Held]]:
    view = snapshot.view(ContactBook, Channel.own(me).id)
    return grants.by_address(view.under(GRANT + peer.encode()).scan())


def records_in(snapshot: Snapshot, me: str) -> list[Record]:
    """The owner's own, without what is granted."""
    rows = snapshot.view(ContactBook, Channel.own(me).id).under(b"c").scan()
    return [Record.model_validate_json(row) for _, row in rows]


def record_in(snapshot: Snapshot, me: str, peer: str) -> Record:
    row = snapshot.view(ContactBook, Channel.own(me).id).get(b"c" + peer.encode())
    own = _parse(Record, row) or unlisted(me, peer)
    return grants.beneath(own, grants_in(snapshot, me, peer).get(peer, []))


def unlisted(me: str, peer: str) -> Record:
    return Record(address=peer, trust=Trust.DIRECT if peer == me else Trust.PUBLIC)


def invite_in(snapshot: Snapshot, me: str, ticket: str) -> Issued | None:
    row = snapshot.view(ContactBook, Channel.own(me).id).get(
        b"i" + digest_of(bytes.fromhex(ticket)).encode()
    )
    return _parse(Issued, row)


class Exchange(Value):
    """One side's newest hello, and the other's answer to it if there is one."""

    id: str
    hello: Hello
    outcome: Outcome | None
    # Also by an answer to an earlier hello, which a restored device repeats with no ticket.
    is_accepted: bool


def exchange_in(snapshot: Snapshot, caller: str, called: str) -> Exchange | None:
    view = snapshot.view(Greetings, Channel.between(caller, called).id)
    if (row := view.get(b"h" + caller.encode())) is None:
        return None
    answer = _parse(Answer, view.get(b"a" + called.encode()))
    outcome = answer.outcome if answer and answer.hello == row[:32].hex() else None
    hello = Hello.model_validate_json(row[32:])
    stands = outcome if hello.ticket or not answer else answer.outcome
    return Exchange(
        id=row[:32].hex(), hello=hello, outcome=outcome, is_accepted=stands == "accepted"
    )


def has_greeted(snapshot: Snapshot, peer: str, me: str) -> bool:
    return exchange_in(snapshot, peer, me) is not None


def awaits_decision(snapshot: Snapshot, me: str, device: bytes, peer: str) -> Exchange | None:
    """The peer's hello, if it presents a ticket on which this device has yet to decide."""
    found = exchange_in(snapshot, peer, me)
    ours = found and found.hello.ticket and found.hello.device == to_did(device)
    return found if found and ours and found.outcome is None else None

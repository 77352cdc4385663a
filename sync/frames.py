"""The protocol's frames as values, and as bytes: one byte of type, then the body."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from ..base import cbor
from ..base.errors import Malformed
from ..store.log import MAX_LACKING_RANGES, UNLIMITED, Batch, Fork, Holdings, Quota, Run

VERSION = 1
MAX_FRAME = 3 << 20
MAX_STATEMENTS = 128
MAX_CREDENTIAL = 4096
MAX_REASON = 200
# CBOR can take seventy times its length in memory, so no frame of it may be larger than this.
_MAX_CBOR = 256 << 10
# Later releases may add frames from here up, which this one passes over.
_OPTIONAL = 128


class _Type(IntEnum):
    HELLO = 1
    HAVE = 2
    BATCH = 3
    FORK = 4
    PING = 5
    BYE = 6
    AGAIN = 7
    ASK = 8
    ANSWER = 9


class Statement(NamedTuple):
    """What its sender holds of a run, and how much more of it would be taken."""

    run: Run
    holdings: Holdings
    room: Quota
    serves: int = UNLIMITED  # how many entries its sender would give at most
    is_urgent: bool = True  # whether it wants to hear at once of more, if it has no room


@dataclass(frozen=True)
class Hello:
    """The first frame from each side, which says who it is."""

    boot: bytes  # random per process: tells a peer that restarted from one that dialled twice
    credential: bytes


@dataclass(frozen=True)
class Have:
    """States what the sender holds of some runs, and confirms batches."""

    statements: tuple[Statement, ...]
    receipts: int = 0  # this many more batches are done with, oldest first


@dataclass(frozen=True)
class Ping:
    """Shows that an idle connection is alive."""


@dataclass(frozen=True)
class Bye:
    """Says why the sender is ending the connection."""

    reason: str


@dataclass(frozen=True)
class Again:
    """Statements were passed over that may now be welcome."""


@dataclass(frozen=True)
class Ask:
    """A question on some topic, which is not logged."""

    number: int
    topic: str
    body: bytes


@dataclass(frozen=True)
class Answer:
    """The answer to the question with the same number."""

    number: int
    body: bytes | None


Frame = Hello | Have | Batch | Fork | Ping | Bye | Again | Ask | Answer


def encode(frame: Frame) -> bytes:
    match frame:
        case Hello(boot, credential):
            kind, body = _Type.HELLO, cbor.encode([boot, credential])
        case Have(statements, receipts):
            rows = [[*run, *holdings, *room, *rest] for run, holdings, room, *rest in statements]
            kind, body = _Type.HAVE, cbor.encode([rows, receipts])
        case Batch():
            kind, body = _Type.BATCH, frame.encode()
        case Fork():
            kind, body = _Type.FORK, frame.encode()
        case Ping():
            kind, body = _Type.PING, b""
        case Bye(reason):
            kind, body = _Type.BYE, cbor.encode(reason[:MAX_REASON])
        case Again():
            kind, body = _Type.AGAIN, b""
        case Ask(number, topic, question):
            kind, body = _Type.ASK, cbor.encode([number, topic, question])
        case Answer(number, answer):
            return bytes([_Type.ANSWER, number, answer is not None]) + (answer or b"")
    return bytes([kind]) + body


def decode(data: bytes) -> Frame:
    if not data or len(data) > (
        MAX_FRAME if data[0] in (_Type.BATCH, _Type.ANSWER) or data[0] >= _OPTIONAL else _MAX_CBOR
    ):
        raise Malformed("a frame is empty or too large")
    match data[0]:
        case _Type.BATCH:
            return Batch.decode(memoryview(data)[1:])
        case _Type.HELLO:
            boot, credential = cbor.array(cbor.decode(data[1:]), 2)
            if len(cbor.blob(credential)) > MAX_CREDENTIAL:
                raise Malformed("a credential is too large")
            return Hello(cbor.blob(boot, 16), credential)
        case _Type.HAVE:
            rows, receipts = cbor.array(cbor.decode(data[1:]), 2)
            statements = tuple(map(_statement, cbor.array(rows, 0, MAX_STATEMENTS)))
            return Have(statements, cbor.uint(receipts))
        case _Type.FORK:
            return Fork.decode(data[1:])
        case _Type.BYE:
            return Bye(cbor.text(cbor.decode(data[1:]), MAX_REASON))
        case _Type.AGAIN:
            return Again()
        case _Type.ASK:
            number, topic, body = cbor.array(cbor.decode(data[1:]), 3)
            return Ask(cbor.uint(number, 256), cbor.text(topic, 64), cbor.blob(body))
        case _Type.ANSWER if len(data) >= 3:
            return Answer(data[1], data[3:] if data[2] else None)
        case kind if kind == _Type.PING or kind >= _OPTIONAL:
            return Ping()
        case kind:
            raise Malformed(f"unknown frame type {kind}")


def _statement(row: Any) -> Statement:
    log, channel, first, count, leaf, lacking, entries, size, serves, urgent = cbor.array(row, 10)
    pairs = [cbor.array(pair, 2) for pair in cbor.array(lacking, 0, MAX_LACKING_RANGES)]
    ranges = tuple((cbor.uint(begin), cbor.uint(length)) for begin, length in pairs)
    return Statement(
        Run(cbor.blob(log, 32), cbor.blob(channel, 32)),
        Holdings(cbor.uint(first), cbor.uint(count), cbor.blob(leaf, 32), ranges),
        Quota(cbor.uint(entries), cbor.uint(size)),
        cbor.uint(serves),
        urgent is True,
    )

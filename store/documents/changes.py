"""Writing the Automerge changes that the library cannot be made to: those of ops with no value.

Reading them is the kernel's work, since the library shows a change's ops to nobody.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from itertools import groupby
from typing import Any, NamedTuple

MAGIC = b"\x85\x6f\x4a\x83"
_CHANGE_CHUNK = b"\x01"

OpId = tuple[int, bytes]  # a counter and an actor
# As an object it is the root map, and as a key the start of a list or a text.
START: OpId = (0, b"")


class Action(IntEnum):
    """Automerge's codes for what an operation does."""

    MAP = 0
    SET = 1
    LIST = 2
    DELETE = 3
    TEXT = 4


class Operation(NamedTuple):
    """One Automerge operation that carries no value."""

    object: OpId
    key: str | OpId
    insert: bool
    action: int


def _leb128(number: int, limit: int) -> bytes:
    out = bytearray()
    while not -limit <= number < limit:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number & 127)
    return bytes(out)


def unsigned(number: int) -> bytes:
    return _leb128(number, 128)


def _signed(number: int) -> bytes:
    return _leb128(number, 64)


def counted(data: bytes) -> bytes:
    return unsigned(len(data)) + data


def _runs(values: Iterable[Any], write: Callable[[Any], bytes] = unsigned) -> bytes:
    """Runs of nulls, runs of one value, and between them lists of single ones."""
    runs = [(value, len(list(same))) for value, same in groupby(values)]
    parts: list[bytes] = []
    for single, group in groupby(runs, lambda run: run[1] == 1 and run[0] is not None):
        listed = list(group)
        if single:
            parts += [_signed(-len(listed)), *(write(value) for value, _ in listed)]
        else:
            parts += [
                b"\0" + unsigned(count) if value is None else _signed(count) + write(value)
                for value, count in listed
            ]
    return b"".join(parts) if any(value is not None for value, _ in runs) else b""


def _deltas(values: Iterable[int | None]) -> bytes:
    steps: list[int | None] = []
    last = 0
    for value in values:
        steps.append(None if value is None else value - last)
        last = last if value is None else value
    return _runs(steps, _signed)


def _flags(flags: Sequence[bool]) -> bytes:
    counts = [len(list(same)) for _, same in groupby(flags)]
    return b"".join(map(unsigned, [0, *counts] if flags and flags[0] else counts))


def encode(
    deps: Sequence[bytes], actor: bytes, seq: int, start: int, ops: Sequence[Operation]
) -> bytes:
    named = {id[1] for op in ops for id in op[:2] if not isinstance(id, str)}
    actors = [actor, *sorted(named - {actor, b""})]

    def actor_of(id: str | OpId) -> int | None:
        return None if isinstance(id, str) or id == START else actors.index(id[1])

    written = {
        0x01: _runs(actor_of(op.object) for op in ops),
        0x02: _runs(op.object[0] or None for op in ops),
        0x11: _runs(actor_of(op.key) for op in ops),
        0x13: _deltas(None if isinstance(op.key, str) else op.key[0] for op in ops),
        0x15: _runs((op.key.encode() if isinstance(op.key, str) else None for op in ops), counted),
        0x34: _flags([op.insert for op in ops]),
        0x42: _runs(op.action for op in ops),
        0x56: _runs(0 for _ in ops),  # each value is null
        0x70: _runs(0 for _ in ops),  # and has no predecessor
    }
    columns = {spec: data for spec, data in written.items() if data}
    parts = [
        *(unsigned(len(deps)), *sorted(deps), counted(actor), unsigned(seq), unsigned(start)),
        *(_signed(0), counted(b""), unsigned(len(actors) - 1), *map(counted, actors[1:])),
        unsigned(len(columns)),
        *(unsigned(spec) + unsigned(len(data)) for spec, data in columns.items()),
        *columns.values(),
    ]
    return chunk(b"".join(parts))


def chunk(body: bytes) -> bytes:
    hashed = _CHANGE_CHUNK + counted(body)
    return MAGIC + hashlib.sha256(hashed).digest()[:4] + hashed

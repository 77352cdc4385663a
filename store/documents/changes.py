"""Automerge's change format, as far as it can hold JSON and text.

The library applies a damaged change halfway and then panics, and it shows a change's ops to nobody.
So each one is read here first.
"""

import hashlib
import math
import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice, repeat
from typing import Any, NamedTuple

from ...base.errors import Malformed
from .columns import DELTAS, FLAGS, NUMBERS, TEXTS, Reader, counted, signed, unsigned, utf8

_MAGIC = b"\x85\x6f\x4a\x83"
_CHANGE_CHUNK = b"\x01"
_MAX_TIME = 1 << 48
_MAX_ACTOR = 64
# In order: object (actor, counter), key (actor, counter, text), insert, action, each value's type
# and length, their bytes, and predecessors (how many, actor, counter).
_ACTIONS, _VALUES = 0x42, 0x57
_COLUMNS = {
    0x01: NUMBERS,
    0x02: NUMBERS,
    0x11: NUMBERS,
    0x13: DELTAS,
    0x15: TEXTS,
    0x34: FLAGS,
    0x42: NUMBERS,
    0x56: NUMBERS,
    0x70: NUMBERS,
    0x71: NUMBERS,
    0x73: DELTAS,
}
_NULL, _FALSE, _TRUE, _UNSIGNED, _SIGNED, _FLOAT, _TEXT = range(7)

OpId = tuple[int, bytes]  # a counter and an actor
# As an object it is the root map, and as a key the start of a list or a text.
START: OpId = (0, b"")


class Action(IntEnum):
    MAP = 0
    SET = 1
    LIST = 2
    DELETE = 3
    TEXT = 4


class Operation(NamedTuple):
    object: OpId
    key: str | OpId
    insert: bool
    action: int
    value: Any
    predecessors: Sequence[OpId]


class Change(NamedTuple):
    raw: bytes
    hash: bytes
    deps: list[bytes]
    actor: bytes
    seq: int
    start: int  # the counter of its first op
    actors: list[bytes]
    columns: dict[int, bytes]

    @property
    def length(self) -> int:
        return len(NUMBERS.read(self.columns.get(_ACTIONS, b"")))

    def operations(self) -> Iterator[Operation]:
        """Raises Malformed, perhaps only at the end."""
        columns = [column.read(self.columns.get(spec, b"")) for spec, column in _COLUMNS.items()]
        *by_op, earlier_actors, earlier_counters = columns
        count, actors, used = len(by_op[6]), self.actors, {0}
        if any(len(column) != count for column in (*filter(None, by_op[:5]), *by_op[5:])):
            raise Malformed("a change's columns differ in length")
        if None in by_op[8] or not sum(by_op[8]) == len(earlier_actors) == len(earlier_counters):
            raise Malformed("a change's predecessors do not add up")

        def id_of(actor: int | None, counter: int | None) -> OpId:
            if actor is None or actor >= len(actors) or counter is None or counter <= 0:
                raise Malformed("an op names no op")
            used.add(actor)
            return counter, actors[actor]

        earlier = map(id_of, earlier_actors, earlier_counters)
        values = Reader(self.columns.get(_VALUES, b""))
        rows = zip(*(column or repeat(None, count) for column in by_op), strict=True)
        for row in rows:
            actor, counter, key_actor, key_counter, key, insert, action, meta, before = row
            if key is None:
                key = (
                    START
                    if (key_actor, key_counter) == (None, 0)
                    else id_of(key_actor, key_counter)
                )
            elif (key_actor, key_counter) != (None, None):
                raise Malformed("an op has two keys")
            if action is None or action > Action.TEXT or meta is None:
                raise Malformed("an op is of a kind that JSON has no use for")
            if meta and action != Action.SET:
                raise Malformed("an op has a value that it cannot have")
            predecessors = list(islice(earlier, before or 0))
            if len(predecessors) > 1 and predecessors != sorted(set(predecessors)):
                raise Malformed("an op's predecessors are out of order")
            container = START if (actor, counter) == (None, None) else id_of(actor, counter)
            value = _value(meta & 15, values.take(meta >> 4))
            yield Operation(container, key, bool(insert), action, value, predecessors)
        if values.offset != len(values.data) or len(used) != len(actors):
            raise Malformed("a change holds more than its ops use")


def _value(kind: int, data: bytes) -> Any:
    if kind == _TEXT:
        return utf8(data)
    if kind <= _TRUE and not data:
        return None if kind == _NULL else kind == _TRUE
    if kind in (_UNSIGNED, _SIGNED):
        reader = Reader(data)
        number = reader.unsigned() if kind == _UNSIGNED else reader.signed()
        if reader.offset == len(data):
            return number
    if kind == _FLOAT and len(data) == 8 and math.isfinite(number := struct.unpack("<d", data)[0]):
        return number
    raise Malformed("a value is not JSON, such as a counter, a date or bytes")


def decode(raw: bytes) -> Change:
    """All but the ops."""
    hash, reader = hashlib.sha256(raw[8:]).digest(), Reader(raw, 9)
    if (
        raw[:9] != _MAGIC + hash[:4] + _CHANGE_CHUNK
        or reader.unsigned() != len(raw) - reader.offset
    ):
        raise Malformed("that is not an Automerge change")
    deps = [reader.take(32) for _ in range(reader.unsigned())]
    actor, seq, start = reader.counted(), reader.unsigned(), reader.unsigned()
    time, _ = reader.signed(), reader.text()
    others = [reader.counted() for _ in range(reader.unsigned())]
    lengths = [(reader.unsigned(), reader.unsigned()) for _ in range(reader.unsigned())]
    columns = {spec: reader.take(length) for spec, length in lengths}
    is_ordered = all(
        len(items) < 2 or items == sorted(set(items))
        for items in (deps, others, [spec for spec, _ in lengths])
    )
    if not is_ordered or actor in others or reader.offset != len(raw) or not all(columns.values()):
        raise Malformed("a change is not in its one proper form")
    if not 0 <= time < _MAX_TIME or len(actor) > _MAX_ACTOR:
        raise Malformed("a change's time or actor is out of range")
    if columns.keys() - _COLUMNS.keys() - {_VALUES}:
        raise Malformed("a change has marks or unknown columns")
    return Change(raw, hash, deps, actor, seq, start, [actor, *others], columns)


def encode(
    deps: Sequence[bytes], actor: bytes, seq: int, start: int, operations: Sequence[Operation]
) -> bytes:
    """For ops that have no value, which are all that the library cannot be made to write."""
    named = [
        id
        for op in operations
        for id in (op.object, op.key, *op.predecessors)
        if not isinstance(id, str)
    ]
    actors = [actor, *sorted({name for _, name in named} - {actor, b""})]

    def actor_of(id: str | OpId) -> int | None:
        return None if isinstance(id, str) or id == START else actors.index(id[1])

    earlier = [id for op in operations for id in op.predecessors]
    lists: list[list[Any]] = [
        [actor_of(op.object) for op in operations],
        [op.object[0] or None for op in operations],
        [actor_of(op.key) for op in operations],
        [None if isinstance(op.key, str) else op.key[0] for op in operations],
        [op.key if isinstance(op.key, str) else None for op in operations],
        [op.insert for op in operations],
        [op.action for op in operations],
        [_NULL for _ in operations],
        [len(op.predecessors) for op in operations],
        [actor_of(id) for id in earlier],
        [id[0] for id in earlier],
    ]
    written = zip(
        _COLUMNS, (c.write(v) for c, v in zip(_COLUMNS.values(), lists, strict=True)), strict=True
    )
    columns = {spec: data for spec, data in written if data}
    parts = [
        *(unsigned(len(deps)), *sorted(deps), counted(actor), unsigned(seq), unsigned(start)),
        *(signed(0), counted(b""), unsigned(len(actors) - 1), *map(counted, actors[1:])),
        unsigned(len(columns)),
        *(unsigned(spec) + unsigned(len(data)) for spec, data in columns.items()),
        *columns.values(),
    ]
    return chunk(b"".join(parts))


def chunk(body: bytes) -> bytes:
    hashed = _CHANGE_CHUNK + counted(body)
    return _MAGIC + hashlib.sha256(hashed).digest()[:4] + hashed

"""Automerge itself, holding one version of a document. No other module imports it."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from automerge import core

from .changes import START, Action, OpId, counted, unsigned
from .graph import Version
from .texts import Splice

_library: Any = core  # its stubs lack methods that it has
_TYPES = {
    Action.MAP: _library.ObjType.Map,
    Action.LIST: _library.ObjType.List,
    Action.TEXT: _library.ObjType.Text,
}
_SCALARS = {
    type(None): _library.ScalarType.Null,
    bool: _library.ScalarType.Boolean,
    int: _library.ScalarType.Int,
    float: _library.ScalarType.F64,
}
# A sync message that holds only changes: the one way in which the library takes any.
_SYNC_MESSAGE = b"\x42\0\0\0"

Scalar = bool | int | float | None
# Gives the splices that a text is read with, from its end to its start.
FindMends = Callable[["Reading", OpId], list[Splice]]


class Content(NamedTuple):
    """What is at a key: a container, or with the action SET a plain value."""

    action: Action
    id: OpId
    value: Any = None


def _outer(id: OpId) -> bytes:
    return _library.ROOT if id == START else b"\x10" + counted(id[1]) + b"\0" + unsigned(id[0])


def _inner(id: bytes) -> OpId:
    """An id is 0x10, the actor behind its length, and in LEB128 a hint and the counter."""
    end = 2 + id[1]
    start = next(at for at in range(end, len(id)) if id[at] < 128) + 1
    return sum((byte & 127) << 7 * n for n, byte in enumerate(id[start:])), id[2:end]


def _content(value: Any, id: bytes) -> Content:
    if value.__class__ is tuple:
        return Content(Action.SET, _inner(id), value[1])
    return Content(next(action for action, kind in _TYPES.items() if kind == value), _inner(id))


def _no_mends(reading: "Reading", text: OpId) -> list[Splice]:
    return []


class Reading:
    """A document or a transaction, as it is or as it was at some heads."""

    def __init__(
        self, source: Any, heads: list[bytes] | None = None, find_mends: FindMends = _no_mends
    ) -> None:
        self._source, self._heads, self._find_mends = source, heads, find_mends

    def at(self, heads: list[bytes]) -> "Reading":
        """With only the letters that are stored."""
        return Reading(self._source, heads)

    def mends(self, text: OpId) -> list[Splice]:
        return self._find_mends(self, text)

    def get(self, where: OpId, key: str | int) -> Content | None:
        found = self._source.get(_outer(where), key, self._heads)
        return _content(*found) if found else None

    def keys(self, where: OpId) -> list[str]:
        return self._source.keys(_outer(where), self._heads)

    def length(self, where: OpId) -> int:
        added = sum(len(mend.text) - mend.delete for mend in self.mends(where))
        return self._source.length(_outer(where), self._heads) + added

    def items(self, where: OpId) -> list[Content]:
        return [_content(*each) for each in self._source.values(_outer(where), self._heads)]

    def letters(self, where: OpId) -> list[bytes]:
        """A text's, each by an id that holds within this replica."""
        ids = [id for _, id in self._source.values(_outer(where), self._heads)]
        for index, delete, text in self.mends(where):
            # A letter that is not stored is named after the one in whose place it is read.
            ids[index : index + delete] = [char.encode() + ids[index] for char in text]
        return ids

    def text(self, where: OpId) -> str:
        text = self._source.text(_outer(where), self._heads)
        if not (mends := self.mends(where)):
            return text
        chars = list(text)
        for index, delete, added in mends:
            chars[index : index + delete] = added
        return "".join(chars)

    def value(self, found: Content) -> Any:
        if found.action == Action.SET:
            return found.value
        if found.action == Action.TEXT:
            return self.text(found.id)
        values = [self.value(item) for item in self.items(found.id)]
        if found.action == Action.LIST:
            return values
        return dict(zip(self.keys(found.id), values, strict=True))


class Writing(Reading):
    """An Automerge transaction, through which a document is changed."""

    def __init__(self, source: Any, find_mends: FindMends) -> None:
        super().__init__(source, None, find_mends)
        self._stored: set[OpId] = set()  # the texts whose mends it has stored

    def mends(self, text: OpId) -> list[Splice]:
        return [] if text in self._stored else super().mends(text)

    def set(self, where: OpId, key: str | int, insert: bool, value: Scalar) -> None:
        write = self._source.insert if insert else self._source.put
        write(_outer(where), key, _SCALARS[type(value)], value)

    def make(self, where: OpId, key: str | int, insert: bool, action: Action) -> OpId:
        write = self._source.insert_object if insert else self._source.put_object
        return _inner(write(_outer(where), key, _TYPES[action]))

    def delete(self, where: OpId, key: str | int) -> None:
        self._source.delete(_outer(where), key)

    def splice(self, where: OpId, index: int, delete: int, text: str) -> None:
        self.store_mends(where)  # since the index is in the text as it was read
        self._source.splice_text(_outer(where), index, delete, text)

    def store_mends(self, text: OpId) -> None:
        for mend in self.mends(text):
            self._source.splice_text(_outer(text), *mend)
        self._stored.add(text)


class Replica:
    """An Automerge document at one version."""

    def __init__(self) -> None:
        self._document = _library.Document()
        self.version: Version = {}

    def apply(self, changes: Sequence[bytes]) -> None:
        """A call costs as much as the document is large, so give it many."""
        lengths = {length: unsigned(length) for length in set(map(len, changes))}
        listed = [lengths[len(change)] + change for change in changes]
        message = b"".join([_SYNC_MESSAGE, unsigned(len(changes)), *listed])
        self._document.receive_sync_message(_library.SyncState(), _library.Message.decode(message))

    def reading(
        self, heads: list[bytes] | None = None, find_mends: FindMends = _no_mends
    ) -> Reading:
        return Reading(self._document, heads, find_mends)

    def fork(self) -> "Replica":
        fork = Replica()
        fork._document, fork.version = self._document.fork(), self.version
        return fork

    @property
    def heads(self) -> list[bytes]:
        return self._document.get_heads()

    @contextmanager
    def writing(
        self, actor: bytes, made: list[bytes], find_mends: FindMends = _no_mends
    ) -> Generator[Writing]:
        """Adds to `made` the change, if the block made any and did not raise."""
        document, before = self._document, self.heads
        if document.get_actor() != actor:
            document.set_actor(actor)
        with document.transaction() as transaction:
            yield Writing(transaction, find_mends)
        if self.heads != before:
            made.append(document.get_last_local_change().raw_bytes)

    def save(self) -> bytes:
        return self._document.save()

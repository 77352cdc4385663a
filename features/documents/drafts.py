"""A document as dictionaries, lists and strings that note what is done to them, as ops."""

import copy
from collections.abc import Iterable, Iterator, MutableMapping, MutableSequence
from typing import Any, cast

from diff_match_patch import diff_match_patch

from ...base.errors import Invalid

Path = list[str | int]


def splices(path: Path, old: str, new: str) -> list[dict[str, Any]]:
    """Ops that make one text of the other, and leave what they share for others' edits to keep."""
    differ: Any = diff_match_patch()
    parts: list[tuple[int, str]] = differ.diff_main(old, new)
    # Or two unlike words would keep the letters that they happen to share.
    differ.diff_cleanupSemantic(parts)
    ops: list[dict[str, Any]] = []
    index = 0
    for kind, text in parts:
        if kind:
            change = {"delete": len(text)} if kind < 0 else {"text": text}
            ops.append({"op": "splice", "path": path, "index": index, **change})
        index += len(text) if kind >= 0 else 0
    return ops


def _plain(value: Any) -> Any:
    if isinstance(value, _Part):
        return copy.deepcopy(value.value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in cast("dict[Any, Any]", value).items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in cast("list[Any]", value)]
    return "".join(value) if isinstance(value, Text) else value


class _Part:
    """It finds its path anew each time, since an insertion may have moved it in its list."""

    def __init__(self, value: Any, parent: "_Part | None", ops: list[dict[str, Any]]) -> None:
        self.value, self._parent, self.ops = value, parent, ops
        self._key: Any = None

    def path(self) -> Path:
        if self._parent is None:
            return []
        around = self._parent.value
        is_map = isinstance(self._parent, Draft)
        keys = (self._key,) if is_map else (self._key, *range(len(around)))
        for key in keys:
            if (key in around if is_map else key < len(around)) and around[key] is self.value:
                return [*self._parent.path(), key]
        raise Invalid("that part is no longer in the document: read it from the draft again")

    def _get(self, key: Any) -> Any:
        item = self.value[key]
        if isinstance(item, str):
            return Text.at(item, self, key)
        if isinstance(item, dict | list):
            part = (Draft if isinstance(item, dict) else DraftList)(item, self, self.ops)
            part._key = key
            return part
        return item

    def _set(self, key: Any, value: Any) -> None:
        if isinstance(value, Text) and value.is_from(self, key):
            self.rewrite(key, value)
        elif not (isinstance(value, _Part) and value._parent and value._is_at(self, key)):
            self.ops.append({"op": "put", "path": [*self.path(), key], "value": _plain(value)})
            self.value[key] = _plain(value)

    def _is_at(self, parent: "_Part", key: Any) -> bool:
        """As it is after `doc["todo"] += [...]`, which has done its work already."""
        return self.path() == [*parent.path(), key]

    def rewrite(self, key: Any, text: str) -> None:
        self.ops += splices([*self.path(), key], self.value[key], _plain(text))
        self.value[key] = _plain(text)

    def _delete(self, key: Any) -> None:
        path = [*self.path(), key]
        del self.value[key]
        self.ops.append({"op": "delete", "path": path})

    def __len__(self) -> int:
        return len(self.value)

    def __eq__(self, other: object) -> bool:
        return self.value == _plain(other)

    def __repr__(self) -> str:
        return repr(self.value)


class Draft(_Part, MutableMapping[str, Any]):
    """A map. `value` is the plain dictionary behind it, for reading."""

    def __getitem__(self, key: str) -> Any:
        return self._get(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._set(key, value)

    def __delitem__(self, key: str) -> None:
        self._delete(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.value)

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self.value:
            self[key] = default
        return self[key]


class DraftList(_Part, MutableSequence[Any]):
    def _index(self, index: Any) -> int:
        if not isinstance(index, int):
            raise Invalid("a list in a document is changed an item at a time, or put whole")
        return range(len(self))[index]

    def __getitem__(self, index: Any) -> Any:
        found = cast("int | range", range(len(self))[index])
        return self._get(found) if isinstance(found, int) else [*map(self._get, found)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._set(self._index(index), value)

    def __delitem__(self, index: Any) -> None:
        self._delete(self._index(index))

    def insert(self, index: int, value: Any) -> None:
        index = slice(index, None).indices(len(self))[0]
        self.ops.append({"op": "insert", "path": [*self.path(), index], "value": _plain(value)})
        self.value.insert(index, _plain(value))

    def extend(self, values: Iterable[Any]) -> None:
        for value in list(values):
            self.append(value)


class Text(str):
    """A string of a draft. A plain one put in its place replaces it, and these ways merge."""

    _part: _Part
    _key: Any

    @classmethod
    def at(cls, text: str, part: _Part, key: Any) -> "Text":
        made = cls(text)
        made._part, made._key = part, key
        return made

    def is_from(self, part: _Part, key: Any) -> bool:
        is_place = self._part.value is part.value and self._key == key
        return is_place and isinstance(self._now, str)

    @property
    def _now(self) -> Any:
        around = self._part.value
        return around.get(self._key) if isinstance(self._part, Draft) else around[self._key]

    def __add__(self, other: str) -> "Text":
        return Text.at(super().__add__(other), self._part, self._key)

    def __radd__(self, other: str) -> "Text":
        return Text.at("".join((other, self)), self._part, self._key)

    def replace(self, old: str, new: str, count: Any = -1) -> "Text":  # pyright: ignore[reportIncompatibleMethodOverride]
        return Text.at(super().replace(old, new, count), self._part, self._key)

    def update(self, text: str) -> None:
        """Become this text, by changing only what differs."""
        self._part.rewrite(self._key, text)

    def splice(self, index: int, delete: int = 0, text: str = "") -> None:
        part, now = self._part, self._now
        op = {"op": "splice", "path": [*part.path(), self._key], "index": index}
        part.ops.append(op | {"delete": delete, "text": text})
        part.value[self._key] = now[:index] + text + now[index + delete :]

"""A copy of a document in dictionaries and lists, and the ops that its changes come to.

Keys say what became of a dictionary's items, and a list records what became of its own. Only a
value that was assigned whole is compared with the one that it replaces.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, cast

from ....base.errors import TooLarge
from ....ext import MAX_NESTING
from ....store.documents import prose, texts
from ....store.documents.lists import fingerprint, same_items
from ....store.documents.matching import Pairs, common, gaps, refined, rising
from .recording import RecordingList

Path = list[str | int]
Ops = Iterator[dict[str, Any]]

_ABSENT = object()
# Each is a change of its own. A draft that adds more is an import, and puts the rest.
_MAX_NEW_TEXTS = 256


class Text(str):
    """A string that is merged with what others write in its place, however short it is."""

    def __add__(self, other: str) -> "Text":  # pyright: ignore[reportIncompatibleMethodOverride]
        return Text("".join((self, other)))


def splices(path: Path, old: str, new: str) -> list[dict[str, Any]]:
    """Ops that make one text of the other, and leave what they share for others' edits to keep."""
    op = {"op": "splice", "path": path, "words": True}
    return [op | each._asdict() for each in texts.splices(old, new)]


def _plain(value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING + 1:
        raise TooLarge(f"a document is nested at most {MAX_NESTING} deep, and cannot hold itself")
    if isinstance(value, dict):
        items = cast("dict[Any, Any]", value).items()
        return {_plain(key): _plain(item, depth + 1) for key, item in items}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in cast("list[Any]", value)]
    return str.__str__(value) if isinstance(value, Text) else value


class Draft:
    """The `value` that an `edit` block changes, beside the document as it was read."""

    def __init__(self, value: dict[str, Any]) -> None:
        self._read = value
        # By the id of each container of the copy: what it is a copy of, and itself to hold the id.
        self._sources: dict[int, tuple[Any, Any]] = {}
        self._new_texts = 0
        self.value: dict[str, Any] = self._copy(value)

    def _copy(self, value: Any) -> Any:
        made: Any
        if isinstance(value, dict):
            made = {key: self._copy(item) for key, item in cast("dict[str, Any]", value).items()}
        elif isinstance(value, list):
            made = RecordingList(map(self._copy, cast("list[Any]", value)), self._same_items)
        else:
            return value
        self._sources[id(made)] = value, made
        return made

    def _source(self, value: Any) -> Any:
        """The value that was read, of which this is the copy; or else itself."""
        return self._sources.get(id(value), (value,))[0]

    def _identities(self, items: Sequence[Any]) -> list[Hashable]:
        """As bytes, which no JSON equals. Python shares numbers and letters: they have none."""
        return [
            f"{id(self._source(item))}".encode()
            if isinstance(item, dict | list) or (isinstance(item, str) and len(item) > 1)
            else object()
            for item in items
        ]

    def _identical_items(self, old: Sequence[Any], new: Sequence[Any]) -> Pairs:
        return common(self._identities(old), self._identities(new))

    def _same_items(self, old: Sequence[Any], new: Sequence[Any]) -> Pairs:
        """Of a list that was assigned whole."""
        before, after = self._identities(old), self._identities(new)
        known = set(before) & set(after)
        # One that is in both lists is matched by its identity, however it has changed within.
        one, other = (
            [key if key in known else _plain(item) for item, key in zip(*each, strict=True)]
            for each in ((old, before), (new, after))
        )
        return same_items(one, other)

    def _recorded_items(self, old: list[Any], new: RecordingList) -> Pairs:
        """An item that was assigned to another place, as in a swap, has moved and is not new."""
        slots, before, after = new.slots(), self._identities(old), self._identities(new)
        stayed = {
            after[now]
            for now, (was, _) in enumerate(slots)
            if was is not None and before[was] == after[now]
        }
        moved = (set(before) & set(after)) - stayed
        pairs = rising(
            (was, now)
            for now, (was, _) in enumerate(slots)
            if was is not None and before[was] not in moved and after[now] not in moved
        )
        return refined(pairs, old, new, self._identical_items) if moved else pairs

    def ops(self) -> list[dict[str, Any]]:
        _plain(self.value)  # refuses a draft that holds itself
        self._new_texts = 0
        return list(self._changes([], self._read, self.value))

    def _changes(self, path: Path, old: Any, new: Any) -> Ops:
        if old is new:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            yield from self._in_map(path, old, new)
        elif isinstance(old, list) and isinstance(new, list | tuple):
            yield from self._in_list(path, old, new)
        elif isinstance(old, str) and isinstance(new, str):
            if old != new and (isinstance(new, Text) or prose.is_edit(old, new)):
                yield from splices(path, old, _plain(new))
            elif old != new:
                yield {"op": "put", "path": path, "value": new}
        elif old is _ABSENT or fingerprint(old) != fingerprint(new):
            filling: list[dict[str, Any]] = []
            yield {"op": "put", "path": path, "value": self._without_texts(path, new, filling)}
            yield from filling

    def _without_texts(self, path: Path, value: Any, filling: list[dict[str, Any]]) -> Any:
        """A text is put empty and then filled, so that two who make it make the same (rule 16)."""
        if isinstance(value, dict):
            return {
                _plain(key): self._without_texts([*path, _plain(key)], item, filling)
                for key, item in cast("dict[Any, Any]", value).items()
            }
        has_room = self._new_texts < _MAX_NEW_TEXTS
        if isinstance(value, Text) or (
            isinstance(value, str) and has_room and prose.is_prose(value)
        ):
            self._new_texts += 1
            filling += splices(path, "", _plain(value))
            return ""
        return _plain(value)

    def _in_map(self, path: Path, old: Any, new: Any) -> Ops:
        yield from ({"op": "delete", "path": [*path, key]} for key in old if key not in new)
        for key, item in new.items():
            yield from self._changes([*path, _plain(key)], old.get(key, _ABSENT), item)

    def _is_another_record(self, old: Any, new: Any) -> bool:
        are_maps = isinstance(old, dict) and isinstance(new, dict)
        return are_maps and self._source(new) is not old and not same_items([old], [_plain(new)])

    def _in_list(self, path: Path, old: Any, new: Any) -> Ops:
        is_recorded = self._source(new) is old
        pairs = self._recorded_items(old, new) if is_recorded else self._same_items(old, new)
        for was, now in pairs:
            if is_recorded and self._is_another_record(old[was], new[now]):
                # A map that is put over a map would take in what others do to the old one.
                yield {"op": "put", "path": [*path, was], "value": None}
                yield {"op": "put", "path": [*path, was], "value": _plain(new[now])}
                continue
            yield from self._changes([*path, was], old[was], new[now])
        # From the end, so that no op moves the place of the next.
        for was, now in reversed(list(gaps(pairs, len(old), len(new)))):
            yield from ({"op": "delete", "path": [*path, was.start]} for _ in old[was])
            for at, item in enumerate(new[now], was.start):
                yield {"op": "insert", "path": [*path, at], "value": _plain(item)}

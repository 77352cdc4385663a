"""A copy of a document in plain dictionaries and lists, and the ops that its changes come to."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, cast

from diff_match_patch import diff_match_patch

Path = list[str | int]
Ops = Iterator[dict[str, Any]]

# A word, or any one character: scripts without spaces, from U+0E00 on, go by characters.
_TOKEN = re.compile(r"[^\W\u0e00-\U0010ffff]+|.", re.DOTALL)


def splices(path: Path, old: str, new: str) -> list[dict[str, Any]]:
    """Ops that make one text of the other, and leave what they share for others' edits to keep.

    They change whole words, since two changes to one word would merge into a third.
    """
    tokens = _TOKEN.findall(old), _TOKEN.findall(new)
    words = list(dict.fromkeys(tokens[0] + tokens[1]))
    codes = {word: chr(code) for code, word in enumerate(words)}
    differ: Any = diff_match_patch()
    parts = differ.diff_main(*("".join(map(codes.__getitem__, each)) for each in tokens), False)
    ops: list[dict[str, Any]] = []
    index = 0
    for kind, coded in cast("list[tuple[int, str]]", parts):
        text = "".join(words[ord(code)] for code in coded)
        if kind:
            change = {"delete": len(text)} if kind < 0 else {"text": text}
            ops.append({"op": "splice", "path": path, "index": index, **change})
        index += len(text) if kind >= 0 else 0
    return ops


class Text(str):
    """A string that is merged into the one whose place it takes. A plain one replaces it.

    A draft's strings are such, for their own place, and so is what is made from them by `+`,
    slicing and `replace`.
    """

    origin: "Text | None" = None

    def _made(self, text: str) -> "Text":
        made = Text(text)
        made.origin = self.origin
        return made

    def __add__(self, other: str) -> "Text":  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._made("".join((self, other)))

    def __radd__(self, other: str) -> "Text":
        return self._made("".join((other, self)))

    def __getitem__(self, index: Any) -> "Text":  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._made(super().__getitem__(index))

    def replace(self, old: str, new: str, count: Any = -1) -> "Text":  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._made(super().replace(old, new, count))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_plain(k): _plain(item) for k, item in cast("dict[Any, Any]", value).items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in cast("list[Any]", value)]
    return str.__str__(value) if isinstance(value, Text) else value


def _identity(value: Any) -> object:
    """Equal for what is still the same item, however it has changed within."""
    if isinstance(value, Text) and value.origin is not None:
        return id(value.origin)
    return (type(value), value) if isinstance(value, int | float | None) else id(value)


class Draft:
    def __init__(self, value: dict[str, Any]) -> None:
        # What each container of the copy held at first, by its identity.
        self._first: dict[int, Any] = {}
        self.value: dict[str, Any] = self._copy(value)

    def _copy(self, value: Any) -> Any:
        made: Any
        if isinstance(value, str):
            made = Text(value)
            made.origin = made
            return made
        if isinstance(value, dict):
            made = {key: self._copy(item) for key, item in cast("dict[str, Any]", value).items()}
        elif isinstance(value, list):
            made = [self._copy(item) for item in cast("list[Any]", value)]
        else:
            return value
        self._first[id(made)] = made.copy()
        return made

    def ops(self) -> list[dict[str, Any]]:
        return list(self._changes([], self.value, self.value))

    def _changes(self, path: Path, old: Any, new: Any) -> Ops:
        if (
            isinstance(old, Text)
            and isinstance(new, Text)
            and (new.origin is None or new.origin is old)
        ):
            yield from splices(path, old, new) if old != new else ()
        elif _identity(old) != _identity(new):
            yield {"op": "put", "path": path, "value": _plain(new)}
        elif id(new) in self._first:
            within = self._in_map if isinstance(new, dict) else self._in_list
            yield from within(path, self._first[id(old)], new)

    def _in_map(self, path: Path, old: Any, new: Any) -> Ops:
        yield from ({"op": "delete", "path": [*path, key]} for key in old if key not in new)
        for key, item in new.items():
            if key in old:
                yield from self._changes([*path, _plain(key)], old[key], item)
            else:
                yield {"op": "put", "path": [*path, _plain(key)], "value": _plain(item)}

    def _in_list(self, path: Path, old: Any, new: Any) -> Ops:
        matcher = SequenceMatcher(None, [*map(_identity, old)], [*map(_identity, new)])
        # From the end, so that no op moves the place of the next.
        for _, start, stop, first, last in reversed(matcher.get_opcodes()):
            if stop - start == last - first:
                for at, item in enumerate(new[first:last], start):
                    yield from self._changes([*path, at], old[at], item)
                continue
            yield from ({"op": "delete", "path": [*path, start]} for _ in range(start, stop))
            for at, item in enumerate(new[first:last], start):
                yield {"op": "insert", "path": [*path, at], "value": _plain(item)}

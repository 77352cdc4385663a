"""What the ops of a patch mean, carried out on a transaction.

A string is a text of its own, as in Automerge's JavaScript library: of two that are put at once,
one wins whole, and either can then be spliced. A map or a list that is put where there is one of
its kind changes only what differs, so what others do to the rest meanwhile is kept.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, cast

from ...base.errors import Invalid, TooLarge
from ...ext import MAX_CHANGE_OPS, MAX_NESTING
from .changes import START, Action, OpId
from .lists import fingerprint, same_items
from .matching import gaps
from .replica import Content, Reading, Writing
from .texts import splices

MAX_PATCH_OPS = 100_000
MAX_KEY = 1024
ROOT = Content(Action.MAP, START)
_NOUNS = {Action.MAP: "a map", Action.LIST: "a list", Action.TEXT: "a text", Action.SET: "a value"}

Path = Sequence[str | int]


class Op(NamedTuple):
    """One operation of a patch, at a path in the document."""

    op: Literal["put", "delete", "append", "insert", "splice"]
    path: Path
    value: Any = None  # for a splice, the text
    at: int = 0
    delete: int = 0
    words: bool = False  # a splice changes whole words


class Step(NamedTuple):
    """One call to the transaction."""

    call: Callable[..., OpId | None]
    where: OpId
    key: str | int
    rest: tuple[Any, ...]
    made: OpId | None
    shared: bool  # it makes a container that others may be making too


class Editor:
    """Carries out a patch's operations on an Automerge transaction."""

    def __init__(self, writing: Writing) -> None:
        self._writing = writing
        self.steps: list[Step] = []
        # Containers that nobody else can know of, so that nothing in them needs sharing.
        self._private: set[OpId] = set()
        self._ops = 0

    def run(self, ops: Sequence[Op]) -> None:
        for index, op in enumerate(ops):
            try:
                self._run(op)
            except Invalid as error:
                named = type(error)(f"op {index} ({op.op} at {_shown(op.path)}): {error}")
                named.item = index
                raise named from None

    def _run(self, op: Op) -> None:
        _check(op.value, MAX_NESTING - len(op.path) - (op.op == "append"))
        if len(op.path) > MAX_NESTING:
            raise TooLarge(f"a document is nested at most {MAX_NESTING} deep")
        if op.op == "append":
            target = self._walk(op.path, Action.LIST)
            self._fill(target.id, self._writing.length(target.id), op.value, insert=True)
        elif op.op == "splice":
            self._splice(self._walk(op.path, Action.TEXT).id, op.at, op.delete, op.value)
        elif not op.path:
            if op.op != "put" or _action_of(op.value) != Action.MAP:
                raise Invalid("the whole document is a map, and can only be put as one")
            self._replace(ROOT, op.value)
        elif op.op == "delete":
            parent = self._walk(op.path[:-1], None, create=False)
            key = self._key(parent, op.path[-1])
            if self._writing.get(parent.id, key) is None:
                raise Invalid("there is nothing there")
            self._do(Writing.delete, parent.id, key)
        elif op.op == "insert":
            parent = self._walk(op.path[:-1], Action.LIST)
            self._fill(parent.id, self._key(parent, op.path[-1], spare=1), op.value, insert=True)
        else:
            parent = self._walk(op.path[:-1], None)
            self._put(parent.id, self._key(parent, op.path[-1]), op.value)

    def _walk(self, path: Path, last: Action | None, *, create: bool = True) -> Content:
        """The container at the path. Those that are missing are maps, and then one of `last`."""
        found = ROOT
        for depth, part in enumerate(path, 1):
            parent, key = found.id, self._key(found, part)
            if child := self._writing.get(parent, key):
                found = child
            elif create:
                action = last if last is not None and depth == len(path) else Action.MAP
                found = Content(action, self._make(parent, key, False, action, shared=True))
            else:
                raise Invalid(f"there is nothing at {_shown(path[:depth])}")
        if last is not None and found.action != last:
            raise Invalid(f"that is {_NOUNS[found.action]}, not {_NOUNS[last]}")
        return found

    def _key(self, parent: Content, part: str | int, spare: int = 0) -> str | int:
        if parent.action == Action.MAP and isinstance(part, str):
            return _check_key(part)
        if parent.action == Action.LIST and _is_index(part):
            length = self._writing.length(parent.id)
            if not 0 <= int(part) < length + spare:
                raise Invalid(f"index {part} is outside a list of {length}")
            return int(part)
        raise Invalid(f"{_shown([part])} names nothing in {_NOUNS[parent.action]}")

    def _splice(self, where: OpId, index: int, delete: int, text: str) -> None:
        length = self._writing.length(where)
        if min(index, delete) < 0 or index + delete > length:
            raise Invalid(
                f"deleting {delete} from {index} is outside a text of {length} code points"
            )
        if delete or text:
            self._do(Writing.splice, where, index, delete, text, cost=delete + len(text))

    def _put(self, where: OpId, key: str | int, value: Any) -> None:
        old, action = self._writing.get(where, key), _action_of(value)
        if old and old.action == action:
            was = self._writing.value(old) if action in (Action.SET, Action.TEXT) else None
            if action in (Action.MAP, Action.LIST) or value == "":
                return self._replace(old, value)
            if fingerprint(was) == fingerprint(value):
                return None
        return self._fill(where, key, value, insert=False)

    def _replace(self, old: Content, value: Any) -> None:
        where, writing = old.id, self._writing
        if old.action == Action.TEXT:
            self._splice(where, 0, writing.length(where), "")
        elif old.action == Action.MAP:
            for key in writing.keys(where):
                if key not in value:
                    self._do(Writing.delete, where, key)
            for key, item in value.items():
                self._put(where, _check_key(key), item)
        else:
            self._replace_items(where, writing.value(old), value)

    def _replace_items(self, where: OpId, old: list[Any], new: Sequence[Any]) -> None:
        pairs, found = same_items(old, new), self._writing.items(where)
        for was, now in pairs:
            if fingerprint(old[was]) == fingerprint(new[now]):
                continue
            if found[was].action == Action.TEXT:
                for splice in splices(old[was], new[now]):
                    self._splice(found[was].id, *splice)
            else:
                self._put(where, was, new[now])
        # From the end, so that no step moves the place of the next.
        for gone, added in reversed(list(gaps(pairs, len(old), len(new)))):
            for index in reversed(range(gone.start, gone.stop)):
                self._do(Writing.delete, where, index)
            for index, item in enumerate(new[added], gone.start):
                self._fill(where, index, item, insert=True)

    def _fill(self, where: OpId, key: str | int, value: Any, *, insert: bool) -> None:
        """It is measured first, so that one which is too large is refused quickly."""
        self._check_room(_size(value))
        self._write(where, key, value, insert=insert)

    def _write(self, where: OpId, key: str | int, value: Any, *, insert: bool) -> None:
        if (action := _action_of(value)) == Action.SET:
            self._do(Writing.set, where, key, insert, value)
            return
        made = self._make(where, key, insert, action, shared=action != Action.TEXT or not value)
        if action == Action.TEXT:
            self._splice(made, 0, 0, value)
        elif action == Action.MAP:
            for name, item in value.items():
                self._write(made, _check_key(name), item, insert=False)
        else:
            for index, item in enumerate(value):
                self._write(made, index, item, insert=True)

    def _make(
        self, where: OpId, key: str | int, insert: bool, action: Action, *, shared: bool
    ) -> OpId:
        shared = shared and isinstance(key, str) and where not in self._private
        made = cast("OpId", self._do(Writing.make, where, key, insert, action, shared=shared))
        if not shared:
            self._private.add(made)
        return made

    def _do(
        self,
        call: Callable[..., OpId | None],
        where: OpId,
        key: str | int,
        *rest: Any,
        cost: int = 1,
        shared: bool = False,
    ) -> OpId | None:
        self._check_room(cost)
        self._ops += cost
        made = call(self._writing, where, key, *rest)
        self.steps.append(Step(call, where, key, rest, made, shared))
        return made

    def _check_room(self, cost: int) -> None:
        if self._ops + cost > MAX_CHANGE_OPS:
            raise TooLarge(
                f"one patch changes at most {MAX_CHANGE_OPS:,} values and letters: split it"
            )


def find(reading: Reading, path: Sequence[str]) -> Content | None:
    """What is at a path whose indexes are written as digits."""
    found = ROOT
    for part in path:
        is_index = found.action == Action.LIST and _is_index(part)
        if not (is_index or found.action == Action.MAP):
            return None
        if not (found := reading.get(found.id, int(part) if is_index else part)):
            return None
    return found


def _is_index(part: str | int) -> bool:
    """A command line gives one as digits."""
    return isinstance(part, int) or (part.isascii() and part.isdigit() and len(part) < 19)


def _action_of(value: Any) -> Action:
    if isinstance(value, dict):
        return Action.MAP
    if isinstance(value, list | tuple):
        return Action.LIST
    return Action.TEXT if isinstance(value, str) else Action.SET


def _size(value: Any) -> int:
    """Its values and letters."""
    action = _action_of(value)
    if action in (Action.MAP, Action.LIST):
        return 1 + sum(map(_size, value.values() if action == Action.MAP else value))
    return 1 + (len(value) if action == Action.TEXT else 0)


def _check_key(key: str) -> str:
    # JavaScript's library cannot give an object that one as a plain key.
    if not 0 < len(key) <= MAX_KEY or key == "__proto__":
        raise Invalid(f"a key is 1 to {MAX_KEY} characters, and is not __proto__")
    _check(key, 0)
    return key


def _check(value: Any, depth: int) -> None:
    """What JSON allows and Automerge does not. `depth` is how many levels may be below it."""
    action = _action_of(value)
    if action != Action.SET and depth < 0:
        raise TooLarge(f"a document is nested at most {MAX_NESTING} deep")
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeError:
            raise Invalid("a text holds half a surrogate pair") from None
    elif action != Action.SET:
        for item in value.values() if action == Action.MAP else value:
            _check(item, depth - 1)
    elif isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
        raise Invalid("a whole number in a document has at most 64 bits: store it as text")


def _shown(path: Path) -> str:
    return ascii([part[:40] if isinstance(part, str) else part for part in path[:8]])

"""Who changed what. It is read from the changes themselves, so an author cannot misstate it."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from . import changes
from .changes import START, Action, Operation, OpId
from .graph import Graph, Node
from .replica import Reading

MAX_EFFECTS = 100
_EMPTY: dict[int, Any] = {Action.MAP: dict, Action.LIST: list}


class Effect(NamedTuple):
    op: Literal["put", "delete", "insert", "splice"]
    path: list[str | int | None]  # None for a place in a list that is no longer there
    value: Any  # a new map or list is empty here; for a splice, the text inserted
    deleted: int  # code points


class Revision(NamedTuple):
    head: bytes
    author: str
    log: bytes
    time: datetime
    effects: list[Effect]
    more: int  # effects past the limit


def _operations(nodes: list[Node]) -> Iterator[tuple[OpId, Operation]]:
    for node in nodes:
        change = changes.decode(node.raw)
        for counter, operation in enumerate(change.operations(), change.start):
            yield (counter, change.actor), operation


def effects(graph: Graph, nodes: list[Node], after: Reading) -> tuple[list[Effect], int]:
    """Those of one edit's changes, given the document as they left it."""

    @cache
    def places(where: OpId) -> dict[OpId, int]:
        return {graph.place(item.id): index for index, item in enumerate(after.items(where))}

    def path_of(where: OpId, key: str | OpId) -> list[str | int | None]:
        parent = [] if where == START else path_of(*graph.objects[where][1:3])
        return [*parent, key if isinstance(key, str) else places(where).get(key)]

    texts: dict[OpId, list[str | None]] = {}
    touched: dict[tuple[OpId, str | OpId], tuple[OpId, Operation]] = {}
    for id, operation in _operations(nodes):
        where, key, insert, _, value, _ = operation
        if graph.objects[where].action == Action.TEXT:
            texts.setdefault(where, []).append(value)
        else:
            touched[where, id if insert else key] = id, operation

    found: list[Effect] = []
    for (where, key), (id, (_, _, insert, action, value, _)) in touched.items():
        if action == Action.TEXT:
            value = "".join(filter(None, texts.pop(id, ())))
        if len(found) < MAX_EFFECTS:
            kind = "insert" if insert else "delete" if action == Action.DELETE else "put"
            value = _EMPTY[action]() if action in _EMPTY else value
            found.append(Effect(kind, path_of(where, key), value, 0))
    for where, letters in [*texts.items()][: MAX_EFFECTS - len(found)]:
        path, text = path_of(*graph.objects[where][1:3]), "".join(filter(None, letters))
        found.append(Effect("splice", path, text, letters.count(None)))
    return found, len(touched) + len(texts) - len(found)

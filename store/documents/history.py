"""Who changed what. It is read from the changes themselves, so an author cannot misstate it."""

from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from ...ext import Change, Graph, Made, Node
from .changes import Action, OpId
from .replica import Reading

MAX_EFFECTS = 100
_EMPTY: dict[int, Any] = {Action.MAP: dict, Action.LIST: list}


class Effect(NamedTuple):
    """What one edit did at one path of a document."""

    op: Literal["put", "delete", "insert", "splice"]
    path: list[str | int | None]  # None for a place in a list that is no longer there
    value: Any  # a new map or list is empty here; for a splice, the text inserted
    deleted: int  # code points


class Revision(NamedTuple):
    """One edit in a document's history, with its author and its effects."""

    head: bytes
    author: str
    log: bytes
    time: datetime
    effects: list[Effect]
    more: int  # effects past the limit
    void: bool = False


def effects(graph: Graph, nodes: list[Node], after: Reading) -> tuple[list[Effect], int]:
    """Those of one edit's changes, given the document as they left it."""

    @cache
    def places(where: Made) -> dict[str | OpId, int]:
        return {graph.made[item.id].place: n for n, item in enumerate(after.items(where.id))}

    def path_of(where: Made, key: str | OpId) -> list[str | int | None]:
        parent = path_of(where.parent, where.place) if where.parent else []
        return [*parent, key if isinstance(key, str) else places(where).get(key)]

    texts: dict[OpId, list[str | None]] = {}
    touched: dict[tuple[OpId, str | OpId], tuple[OpId, bool, int, Any]] = {}
    for change in (Change(node.raw) for node in nodes):
        for counter, op in enumerate(change.operations(), change.start):
            (where, key, insert, action, value, _), id = op, (counter, change.actor)
            if graph.made[where].action == Action.TEXT:
                texts.setdefault(where, []).append(value)
            else:
                touched[where, id if insert else key] = id, insert, action, value

    found: list[Effect] = []
    for (where, key), (id, insert, action, value) in touched.items():
        if action == Action.TEXT:
            value = "".join(filter(None, texts.pop(id, ())))
        if len(found) < MAX_EFFECTS:
            kind = "insert" if insert else "delete" if action == Action.DELETE else "put"
            value = _EMPTY[action]() if action in _EMPTY else value
            found.append(Effect(kind, path_of(graph.made[where], key), value, 0))
    for where, letters in [*texts.items()][: MAX_EFFECTS - len(found)]:
        made, text = graph.made[where], "".join(filter(None, letters))
        path = path_of(made.parent, made.place) if made.parent else []
        found.append(Effect("splice", path, text, letters.count(None)))
    return found, len(touched) + len(texts) - len(found)

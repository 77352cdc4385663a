"""The document's own reading of Automerge changes, against the library and a plain model."""

import copy
import random
from contextlib import suppress

import pytest
from automerge import core

from kithmesh.base.errors import Invalid, Malformed
from kithmesh.ext import Change, Graph
from kithmesh.store.documents import Op, changes
from kithmesh.store.documents.authoring import Author
from kithmesh.store.documents.graph import judge
from kithmesh.store.documents.mending import TextMender
from kithmesh.store.documents.ops import ROOT
from kithmesh.store.documents.replica import Replica

from ..helpers import body_of


def any_value(draw, depth=2):
    scalars = [None, True, draw.randint(-300, 300), 1.5, "", "e\u0301😀x", draw.choice("abc")]
    if not depth or draw.random() < 0.75:
        return draw.choice(scalars)
    items = [any_value(draw, depth - 1) for _ in range(draw.randrange(3))]
    return draw.choice([items, dict(zip("abc", items, strict=False))])


def any_op(draw):
    path = [draw.choice("abc"), *draw.choices(["a", "b", 0, 1], k=draw.choice([0, 0, 1, 1, 2]))]
    kind = draw.choice(["put", "put", "delete", "append", "insert", "splice"])
    if kind == "splice":
        return Op(
            kind, path, draw.choice(["", "xy", "👩‍👩‍👧"]), draw.randrange(2), draw.randrange(2)
        )
    return Op(kind, path, any_value(draw))


def model(value, op):
    *path, last = op.path
    for depth, key in enumerate(path, 1):
        empty = [] if op.op == "insert" and depth == len(path) else {}
        value = value.setdefault(key, empty) if isinstance(value, dict) else value[key]
    given, is_map = copy.deepcopy(op.value), isinstance(value, dict)
    if op.op == "put":
        value[last] = given
    elif op.op == "delete":
        del value[last]
    elif op.op == "insert":
        value.insert(last, given)
    elif op.op == "append":
        (value.setdefault(last, []) if is_map else value[last]).append(given)
    else:
        text = value.get(last, "") if is_map else value[last]
        value[last] = text[: op.at] + given + text[op.at + op.delete :]


def history(draw):
    """The changes of three who edit and merge at random, each edit checked against the model."""
    graph = Graph()
    writers = [(Author(bytes([n]) * 32, graph, TextMender(graph)), Replica()) for n in range(3)]
    made = []
    for _ in range(120):
        author, replica = draw.choice(writers)
        if draw.random() < 0.2:
            theirs = draw.choice(writers)[1].version
            version = {
                **theirs,
                **{c: max(n, theirs.get(c, 0)) for c, n in replica.version.items()},
            }
            replica.apply([node.raw for node in graph.between(replica.version, version)])
            replica.version = version
            assert sorted(replica.heads) == graph.heads(version)
            continue
        ops, expected = [any_op(draw) for _ in range(draw.choice([1, 2, 4]))], value_of(replica)
        with suppress(Invalid):
            made += author.edit(replica, ops)
            for op in ops:
                model(expected, op)
        assert value_of(replica) == expected
    return [node.raw for node in dict.fromkeys(made)]


def value_of(replica):
    return replica.reading().value(ROOT)


def graph_of(raws):
    graph = Graph()
    for raw in raws:
        judge(graph, Change(raw))
    return graph


def damaged(draw, raw):
    """With a checksum that fits."""
    body = bytearray(body_of(raw))
    for _ in range(draw.choice([1, 1, 2, 3])):
        at = draw.randrange(max(0, len(body) - 90), len(body))
        body[at] = (
            draw.choice([draw.randrange(256), draw.randrange(8), body[at] + 1, body[at] - 1]) % 256
        )
    return changes.chunk(bytes(body))


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.slow) for n in range(10, 110))]
)
def test_whatever_damaged_change_is_accepted_the_library_applies_saves_and_loads(seed):
    draw, accepted = random.Random(seed), 0
    raws = history(draw)
    for index in draw.sample(range(len(raws)), 4):
        graph = graph_of(raws[:index])
        for raw in (raws[index], *(damaged(draw, raws[index]) for _ in range(400))):
            try:
                change = Change(raw)
                if change.hash in graph.nodes or not graph.nodes.keys() >= {*change.deps}:
                    continue
                judge(graph, change)
            except (Malformed, ValueError):
                continue
            replica, graph, accepted = Replica(), graph_of(raws[:index]), accepted + 1
            replica.apply(raws[:index])
            replica.apply([raw])
            loaded = core.Document.load(replica.save())
            assert change.hash in loaded.get_heads() and core.extract(loaded) == value_of(replica)
    assert accepted >= 4

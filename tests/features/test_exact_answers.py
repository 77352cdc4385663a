"""Queries give each row once, sums are exact, and a value of the wrong type is named."""

import enum
import random
import uuid
from datetime import date
from decimal import Decimal
from fractions import Fraction

import pytest

from kithmesh.api import Invalid, NewEvent
from kithmesh.api.testing import open_mesh

TAGS = ["a", "ab", "abc", "b", "ba", "c"]


async def filled(node, declaration, bodies):
    await node.projections.declare("p", {"stream": "s", **declaration})
    await node.streams.append_batch("s", [NewEvent(type="t", body=body) for body in bodies])
    return node.projections


async def keys_of(projections, **query):
    keys, after = [], None
    for _ in range(100):
        page = await projections.query("p", after=after, limit=3, **query)
        keys += [row.key for row in page.items]
        if (after := page.next) is None:
            return keys
    raise AssertionError("the pages never ended")


@pytest.mark.parametrize("order", ["asc", "desc"])
async def test_a_row_comes_once_however_many_of_its_items_match(order):
    draw = random.Random(16)
    rows = {f"k{n}": draw.choices(TAGS, k=draw.randrange(5)) for n in range(30)}
    declaration = {"kind": "latest", "key": "id", "indexes": ["other", "tags"]}
    bodies = [{"id": key, "tags": tags, "other": tags} for key, tags in rows.items()]
    async with open_mesh("alice") as mesh:
        projections = await filled(mesh["alice"], declaration, bodies)
        for query, matches in [
            ({}, bool),
            ({"prefix": "a"}, lambda tag: tag.startswith("a")),
            ({"start": "ab", "end": "c"}, lambda tag: "ab" <= tag < "c"),
            ({"equals": ["c", "a", "ba"]}, lambda tag: tag in ("a", "ba", "c")),
            ({"equals": ["a", "ab", "c"], "start": "ab"}, lambda tag: tag in ("ab", "c")),
            ({"equals": "b"}, lambda tag: tag == "b"),
        ]:
            entries = [(tag, key) for key, tags in rows.items() for tag in tags if matches(tag)]
            once = dict.fromkeys(key for _, key in sorted(entries, reverse=order == "desc"))
            assert await keys_of(projections, index="tags", order=order, **query) == [*once]


@pytest.mark.parametrize(
    ("amounts", "total"),
    [
        ([1e16, 1, -1e16], 1),
        ([1e16, 1], 10**16 + 1),
        ([2**53 + 1, 0.0], 2**53 + 1),
        ([0.1, 0.2], 0.3),
        ([1e308, 1e308, -1e308], 1e308),
        ([1e300, 5e-324, -1e300], 5e-324),
        ([10**400, 0.5, -(10**400)], 0.5),
    ],
)
async def test_a_sum_is_exact(amounts, total):
    async with open_mesh("alice") as mesh:
        bodies = [{"n": amount} for amount in amounts]
        projections = await filled(mesh["alice"], {"kind": "sum", "field": "n"}, bodies)
        assert (await projections.get("p", "all")).value == total
        assert projections.list().items[0].failed == 0


async def test_a_sum_stays_exact_through_erasures_and_starts_afresh_when_deleted():
    draw = random.Random(16)
    amounts = [draw.uniform(-1, 1) * 10.0 ** draw.randrange(-9, 12) for _ in range(40)]
    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        declaration = {"kind": "sum", "field": "n", "deleted_by": ["reset"]}
        projections = await filled(alice, declaration, [{"n": n} for n in amounts])
        await alice.streams.erase("s", (await alice.streams.read("s")).items[0].id)
        exact = sum(Fraction(repr(n)) for n in amounts[1:])
        assert (await projections.get("p", "all")).value == float(exact)
        await alice.streams.append("s", "reset", {})
        await alice.streams.append("s", "t", {"n": 0.5})
        assert (await projections.get("p", "all")).value == 0.5


async def test_a_value_that_json_cannot_hold_is_refused_by_its_type():
    declaration = {"kind": "latest", "key": "id", "indexes": ["n"]}
    async with open_mesh("alice") as mesh:
        projections = await filled(mesh["alice"], declaration, [{"id": "k", "n": 0}])
        for value in (uuid.UUID(int=0), Decimal(0), date.min, b"", {}, set()):
            for query in (
                *({option: value} for option in ("equals", "start", "end", "prefix", "after")),
                {"equals": [0, value]},
            ):
                with pytest.raises(Invalid, match=type(value).__name__):
                    await projections.query("p", index="n", **query)
            with pytest.raises(Invalid, match=type(value).__name__):
                await projections.get("p", value)
        for wrong in ([None], 10**20000):
            with pytest.raises(Invalid, match="equals"):
                await projections.query("p", index="n", equals=wrong)
        level = enum.IntEnum("Level", {"LOW": 0, "HIGH": 1})
        assert await keys_of(projections, index="n", equals=(level.LOW, level.HIGH)) == ["k"]

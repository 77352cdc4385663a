import itertools
import random
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kithmesh.api import Invalid, NewEvent, NotFound
from kithmesh.api.testing import open_mesh
from kithmesh.features.data.queries.keys import sortable

LONG = "k" * 399
KEYS = [
    "",
    "a",
    "a\0",
    "ab",
    "a/b",
    "b",
    "é",
    "\uffff",
    "😀",
    LONG,
    LONG + "a",
    LONG + "ab",
    LONG * 3,
    LONG * 3 + "z",
    LONG * 40,
]
VALUES = [
    False,
    True,
    -(10**30),
    -2.5,
    -2,
    0,
    0.001,
    1,
    1.5,
    10,
    2**53 + 1,
    "",
    "1",
    "a",
    "a\0b",
    "ab",
    "x" * 5000,
]


def rank(value):
    kind = 0 if isinstance(value, bool) else 2 if isinstance(value, str) else 1
    return kind, Decimal(repr(value)) if kind == 1 else value


scalars = (
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)


@given(scalars, scalars)
def test_index_entries_sort_as_their_values_whatever_key_follows(one, other):
    assert (sortable(one) == sortable(other)) == (rank(one) == rank(other))
    if rank(one) < rank(other):
        assert sortable(one) + "\U0010ffff".encode() < sortable(other)


@pytest.fixture
async def filled():
    draw = random.Random(1)
    rows = {key: {"k": key, "v": draw.choice(VALUES)} for key in KEYS}
    rows |= {f"n{n}": {"k": f"n{n}", "v": value} for n, value in enumerate([*VALUES, None, {}])}
    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        await alice.projections.declare(
            "p", {"stream": "s", "kind": "latest", "key": "k", "indexes": ["v"]}
        )
        # Each is first written with another value, whose index entry must go.
        for bodies in ([{"k": key, "v": "old"} for key in rows], rows.values()):
            await alice.streams.append_batch(
                "s", [NewEvent(type="t", body=body) for body in bodies]
            )
        yield alice.projections, rows


async def both_ways(projections, **query):
    found = {}
    for order in ("asc", "desc"):
        found[order], after = [], None
        for _ in range(100):
            page = await projections.query("p", order=order, after=after, limit=3, **query)
            found[order] += [row.key for row in page.items]
            if (after := page.next) is None:
                break
    assert found["desc"] == found["asc"][::-1]
    return found["asc"]


async def test_by_key_prefix_and_range_with_keys_longer_than_lmdb_allows(filled):
    projections, rows = filled
    assert await both_ways(projections) == sorted(rows)
    for key in KEYS:
        assert (await projections.get("p", key)).value == rows[key]
        assert await both_ways(projections, equals=key) == [key]
        assert await both_ways(projections, prefix=key) == [
            k for k in sorted(rows) if k.startswith(key)
        ]
    for start, end in itertools.product(KEYS, KEYS):
        assert await both_ways(projections, start=start, end=end) == [
            k for k in sorted(rows) if start <= k < end
        ]
    for absent in ("c", LONG * 2, LONG * 200):
        with pytest.raises(NotFound):
            await projections.get("p", absent)


async def test_by_index(filled):
    projections, rows = filled
    indexed = sorted(
        (rank(row["v"]), key) for key, row in rows.items() if row["v"] not in (None, {})
    )

    def where(test):
        return [key for ranked, key in indexed if test(ranked)]

    assert await both_ways(projections, index="v") == where(lambda _: True)
    assert await both_ways(projections, index="v", prefix="a") == where(
        lambda r: r[0] == 2 and r[1].startswith("a")
    )
    assert await both_ways(projections, index="v", equals=["a", 1.0]) == where(
        lambda r: r in (rank(1), rank("a"))
    )
    assert await both_ways(projections, index="v", equals="x" * 4999) == []
    for value in VALUES:
        assert await both_ways(projections, index="v", equals=value) == where(rank(value).__eq__)
        assert await both_ways(projections, index="v", start=value) == where(rank(value).__le__)
        assert await both_ways(projections, index="v", end=value) == where(rank(value).__gt__)


async def test_a_bad_query_names_its_cause(filled):
    projections, _ = filled
    cursor = (await projections.query("p", limit=2)).next
    for query, says in [
        ({"after": "nonsense"}, "cursor"),
        ({"after": cursor[:-2]}, "cursor"),
        ({"after": "é"}, "cursor"),
        ({"after": cursor, "index": "v"}, "cursor"),
        ({"index": "w"}, "no index on 'w'; it has: v"),
        ({"start": 5}, "keys are text"),
        ({"index": "v", "end": float("inf")}, "finite"),
        ({"prefix": "\ud800"}, "Unicode"),
        ({"order": "up"}, "asc or desc"),
        ({"limit": 0}, "limit"),
        ({"prefx": "a"}, "prefx"),
    ]:
        with pytest.raises(Invalid, match=says):
            await projections.query("p", **query)
    with pytest.raises(NotFound, match="there is p"):
        await projections.query("q")
    await projections.declare("q", {"stream": "s", "kind": "count", "key": "k"})
    with pytest.raises(Invalid, match="cursor"):
        await projections.query("q", after=cursor)

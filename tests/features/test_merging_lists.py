"""What becomes of a list that two members edit apart."""

import random

import pytest

from kithmesh.api import Invalid

from ..rooms import ROOM, put, room_of
from .merging import assigning, outcomes, running


def todo(what, done=False, **more):
    return {"what": what, "done": done, **more}


LONG = list(range(20_000))
WHOLE = [
    ([*"bc"], [*"abcd"], [*"xbcy"], [*"axbcdy"], [*"xabcyd"], [*"axbcyd"], [*"xabcdy"]),
    ([*"abcde"], [*"bcd"], [*"xabdey"], [*"xbdy"]),
    ([0] * 5, [1, 0, 0, 0, 2], [0, 0, 3, 0, 0], [1, 0, 3, 0, 2]),
    ([1, 2], [1.0, 2], [1, 2, True], [1.0, 2, True]),
    ([[1, 2], [3, 4]], [[0, 1, 2], [3, 4]], [[1, 2, 9], [3, 4, 5]], [[0, 1, 2, 9], [3, 4, 5]]),
    (
        [todo("tent"), todo("stove")],
        [todo("map"), todo("tent", True), todo("stove", True)],
        [todo("tent", who="bob"), todo("stove")],
        [todo("map"), todo("tent", True, who="bob"), todo("stove", True)],
    ),
    (
        [todo("tent")],
        [todo("map")],
        [todo("rope")],
        [todo("map"), todo("rope")],
        [todo("rope"), todo("map")],
    ),
    (
        [{"id": 1, "a": "x", "b": "y"}],
        [{"id": 1, "a": "p", "b": "q"}],
        [{"id": 1, "a": "x", "b": "y", "c": 0}],
        [{"id": 1, "a": "p", "b": "q", "c": 0}],
    ),
    (
        {"l": [{"tags": [*"bc"]}]},
        {"l": [{"tags": [*"abc"]}]},
        {"l": [{"tags": [*"bcd"]}]},
        {"l": [{"tags": [*"abcd"]}]},
    ),
    (
        ["We leave on Friday."],
        ["We leave on Monday."],
        ["We all leave on Friday."],
        ["We all leave on Monday."],
    ),
]


@pytest.mark.parametrize("change", [assigning, lambda new: put("v", new)], ids=["draft", "put"])
async def test_a_list_that_is_put_whole_keeps_the_items_that_did_not_change(change):
    assert await outcomes(WHOLE, change) == []


@pytest.mark.slow
async def test_long_lists_keep_the_items_that_did_not_change():
    bits = random.Random(1).choices([0, 1], k=20_000)
    cases = [
        (each, ["a", *each, "b"], [*each[:9], "x", *each[9:-9], "y", *each[-9:]])
        for each in (LONG, bits)
    ]
    cases = [(*case, ["a", *case[2], "b"]) for case in cases]
    assert not await outcomes(cases, lambda new: put("v", new))


async def test_a_draft_does_what_was_done_to_its_lists():
    zeros, rows = [0, 0, 0], [{"n": 0}, {"n": 0}, {"n": 0}]
    named = [{"k": "b"}, {"k": "c"}, {"k": "a"}]
    cases = [
        (zeros, "v[0] = 1", "v[2] = 5", [1, 0, 5]),
        (zeros, "v[1] = 1", "v[1] = 5", [0, 1, 0], [0, 5, 0]),
        (zeros, "del v[0]", "v.pop()", [0]),
        (zeros, "v.remove(0)", "v[-1] = 5", [0, 5]),
        (zeros, "v.insert(0, 0)", "v[0] = 5", [0, 5, 0, 0]),
        (zeros, "v.pop(); v.append(0)", "v.pop(); v += [0]", [0, 0, 0, 0]),
        (zeros, "v[::2] = 1, 2", "v[1:2] = 7, 8", [1, 7, 8, 2]),
        (zeros, "del v[::2]", "v[1] = 5", [5]),
        (zeros, "v.clear()", "v.extend(iter([1]))", [1]),
        ([1, 2, 1], "v.reverse()", "v.reverse()", [1, 2, 1]),
        ([1, 2, 4, 5, 3], "v.sort()", "v.remove(4)", [1, 2, 3, 5]),
        ([1, 2], "v *= 2", "del v[0]", [2, 1, 2]),
        ([1, 2, 3], "v[:] = [n for n in v if n != 2]", "v[:] = [0, *v]", [0, 1, 3]),
        ([1, 2, 3], "heapq.heappush(v, 4); v.append(5)", "del v[0]", [2, 3, 4, 5]),
        ([[0, 0], [0, 0]], "v[0][0] = 1", "v[0][1] = 2; v[1][1] = 3", [[1, 2], [0, 3]]),
        (rows, "del v[0]", "v[2]['n'] = 5", [{"n": 0}, {"n": 5}]),
        (rows, "doc['v'] = v[1:]", "v[2]['n'] = 5", [{"n": 0}, {"n": 5}]),
        (rows, "v[0] = {**v[0], 'a': 1}", "v[0]['n'] = 5", [{"n": 5, "a": 1}, *rows[1:]]),
        (
            named,
            "v.sort(key=lambda row: row['k'])",
            "v[0]['n'] = 1",
            [{"k": "a"}, {"k": "b", "n": 1}, {"k": "c"}],
        ),
        (
            named,
            "v[0], v[2] = v[2], v[0]",
            "v[1]['n'] = 1",
            [{"k": "a"}, {"k": "c", "n": 1}, {"k": "b"}],
        ),
        (named[:2], "v.append(v.pop(0))", "v[1]['n'] = 1", [{"k": "c", "n": 1}, {"k": "b"}]),
        (named[:1], "v.append(v.pop())", "v[0]['n'] = 1", [{"k": "b", "n": 1}]),
        ([todo("tent")], "v[0] = {'what': 'map'}", "v[0]['done'] = True", [{"what": "map"}]),
        ([{"n": 0}], "v[0] = {'n': 1}", "v[0] = {'m': 2}", [{"n": 1}], [{"m": 2}]),
        ([[]], "v.append(v[0]); v[1].append(1)", "v.insert(0, 7)", [7, [1], [1]]),
        ({"l": [1]}, "c = dict(v); v.clear(); v.update(c)", "v['l'].append(2)", {"l": [1, 2]}),
    ]
    assert await outcomes(cases, running) == []


async def test_a_draft_that_holds_itself_is_refused():
    async with room_of("alice") as mesh:
        with pytest.raises(Invalid, match="hold itself"):
            async with mesh["alice"].documents.edit(ROOM) as doc:
                doc["me"] = [doc]

"""A request that would be huge once parsed is refused before that."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kithmesh import ext

MANY = 10_000_000


def post(node, path, text):
    return node.http.post(f"/v1{path}", content=text, headers={"Content-Type": "application/json"})


def peak_megabytes(node):
    status = Path(f"/proc/{node.info()['pid']}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10


@pytest.mark.skipif(not Path("/proc").exists(), reason="memory is read from /proc")
@pytest.mark.slow
def test_millions_of_values_are_refused_unparsed(person):
    alice = person("alice").up()
    lists, message = "[]," * MANY + "[]", '{"to": "self", "type": "t", "body": %s}'
    before = peak_megabytes(alice)
    for path, text in [
        ("/messages", message % f"[{lists}]"),
        ("/messages", message % ("[" + '"ab",' * (MANY // 2) + "0]")),
        ("/messages", message % ("{" + '"k":0,' * (MANY // 2) + '"k":0}')),
        ("/messages", "[" * MANY),
        ("/rooms/r/doc/batch", json.dumps({"patches": [["ab"] * 900_000] * 6}, separators=",:")),
        ("/messages", '{"items": [' + ",".join(["[" + '"ab",' * 1_000_000 + "0]"] * 6) + "]}"),
        ("/messages", (message % f'["\u2200", {lists[:MANY]}]').encode("utf-16")),
        ("/messages/batch", f'{{"items": [{lists}]}}'),
        ("/streams/s", f'{{"items": [{{"type": "t", "body": [{lists}]}}]}}'),
        ("/streams/s", '{"items": [' + '{"type":"t","body":0},' * 1_000_000 + "0]}"),
    ]:
        answer = post(alice, path, text)
        assert answer.status_code == 413 and "at most" in answer.json()["detail"]
    assert peak_megabytes(alice) - before < 200

    brackets = {"type": "t", "body": '[,:"\\' * 150_000}
    assert post(alice, "/streams/s", json.dumps({"items": [brackets] * 10})).is_success
    unknown = post(alice, "/messages", json.dumps(dict.fromkeys(map(str, range(5000)), 0)))
    assert "5,003 of its fields" in unknown.json()["detail"]
    untyped = post(alice, "/streams/s", json.dumps({"items": [{"body": 0}] * 5000}))
    assert untyped.json()["detail"] == "items.0.type: Field required"


texts = st.text('ab"\\[]{},:é') | st.just("items")
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(texts, inner, min_size=1),
    max_leaves=20,
)


def counts(value):
    """Of lists and objects, and of values and keys."""
    if not isinstance(value, list | dict):
        return 0, 1
    inner = [*map(counts, [*value, *value.values()] if isinstance(value, dict) else value)]
    return 1 + sum(each[0] for each in inner), 1 + sum(each[1] for each in inner)


@given(st.lists(values, min_size=1, max_size=4), values, st.sampled_from([None, 1]))
def test_measuring_agrees_with_parsing(items, rest, indent):
    request = {"before": rest, "items": items, "after": rest}
    text = json.dumps(request, indent=indent).encode()
    parts = [counts(each)[1] for each in (request | {"items": 0}, *items)]
    containers, largest, count = ext.measure_json(text, b"items")
    assert (containers, largest, count) == (counts(request)[0], max(parts), len(items))
    for end in range(0, len(text), 7):
        assert ext.measure_json(text[:end], b"items")[0] <= containers

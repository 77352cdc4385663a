"""Merging and reading texts, by `kith`, over HTTP and from a client."""

import pytest

from kithmesh.api import Client, NotFound, Text

from ..mesh import wait_for
from .test_groups import editor


@pytest.mark.slow
def test_members_apart_keep_untouched_items_and_whole_words(person, tmp_path):
    alice, bob = person("alice").up(), person("bob").up()
    alice.befriend(bob)
    doc = f"/rooms/{alice.post('/rooms', {'name': 'trip', 'members': [bob.address]})['id']}/doc"
    first = {"l": ["b", "c"], "n": [0, 0, 0], "a": {"b": "यह काम है"}}
    alice.call("PATCH", doc, {"ops": [{"op": "put", "path": [], "value": first}]})
    wait_for(lambda: bob.get("/rooms")["items"] and bob.get(doc)["value"])
    bob.post("/sync/pause")
    with Client(alice.home) as hers, Client(bob.home) as his:
        alice.says("room", "set", "trip", "l", '["a", "b", "c", "d"]')
        alice.says("room", "edit", "trip", "a.b", **editor(tmp_path, "text = 'यह नाम है'"))
        with hers.documents.edit("trip") as draft:
            draft["n"][0] = 1
        bob.call("PATCH", doc, {"ops": [{"op": "put", "path": ["l"], "value": [*"xbcy"]}]})
        with his.documents.edit("trip") as draft:
            draft["n"][2] = 5
            draft["a"]["b"] = Text("यह कान ही है")
        bob.post("/sync/resume")
        wait_for(lambda: alice.get(doc) == bob.get(doc))
        end = alice.get(doc)["value"]
        assert (sorted(end["l"]), end["n"]) == ([*"abcdxy"], [1, 0, 5])
        assert his.documents.text("trip", "a.b").text in ("यह नाम कान ही है", "यह कान ही नाम है")
        with pytest.raises(NotFound):
            his.documents.text("trip", "a/b.c")
    assert [alice.get(f"{doc}/texts/{key}")["text"] for key in ("absent", "l")] == ["", None]

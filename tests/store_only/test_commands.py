"""`kith` against a running node that is only a store."""

import pytest

from ..mesh import wait_for


@pytest.mark.slow
def test_a_store_accepts_a_stranger_and_says_that_it_reads_no_chat(person):
    alice, bob = person("alice").up("--store"), person("bob").up()
    bob.says("add", alice.json("id")["card"], "alice")
    (request,) = wait_for(lambda: alice.json("requests")["items"])
    alice.says("accept", request["address"], "bob")
    assert "bob" in alice.says("contacts") and "No requests" in alice.says("requests")

    alice.says("room", "new", "trip", "bob")
    assert "trip" in alice.says("room", "list")
    assert "delivered" in alice.says("stream", "append", "costs", "spent", "{}", "--in", "bob")

    assert "their node has it" in bob.says("chat", "alice", "hello?")
    assert "runs only the Kithmesh store" in bob.says("list")
    for command in ("tail", "list", "feed", "open"):
        assert "only the store" in alice.fails(command)

"""Void writing through `kith`, between real processes."""

import pytest

from ..mesh import wait_for


@pytest.mark.slow
def test_a_removed_stranger_exports_their_work_and_the_admin_accepts_it(person):
    alice, bob = person("alice").up(), person("bob").up()
    room = alice.post("/rooms", {"name": "trip"})["id"]
    bob.post("/rooms/join", {"link": alice.post(f"/rooms/{room}/links")["link"]})
    wait_for(lambda: bob.get("/rooms")["items"])
    bob.post("/sync/pause")
    bob.post("/messages", {"to": room, "type": "chat", "body": {"text": "I have the tent"}})
    bob.says("room", "append", "trip", "todo", "stove")
    assert "Nothing of theirs" in alice.says("room", "remove", "trip", bob.address)
    bob.post("/sync/resume")
    wait_for(lambda: alice.get(f"/rooms/{room}")["void"] == {bob.address: 2})
    wait_for(lambda: bob.get(f"/rooms/{room}")["state"] == "removed")

    assert "[void]: I have the tent" in bob.says("list", "trip")
    assert [each["body"] for each in bob.json("void")["items"]] == [{"text": "I have the tent"}]
    assert "stove" in bob.says("room", "get", "trip")
    assert "[void]" in bob.says("room", "history", "trip")
    assert "2 messages, events or edits" in alice.run("room", "members", "trip").stderr
    assert "Accepted: 2" in alice.says("room", "remove", "trip", bob.address, "--keep-later")
    assert "stove" in alice.says("room", "get", "trip")

"""What a removal cuts off, as its author and the remover see it."""

import pytest
from playwright.sync_api import expect

from ..mesh import wait_for

pytestmark = pytest.mark.web
MARK = "Cut off: does not count"


def test_it_stays_marked_and_the_remover_reads_and_accepts_it(pair, tab):
    alice, bob = pair
    room = alice.post("/rooms", {"name": "trip", "members": ["bob"]})["id"]
    wait_for(lambda: bob.get("/rooms")["items"])
    bob.post("/sync/pause")
    bob.post("/messages", {"to": room, "type": "chat", "body": {"text": "I have the tent"}})
    author, admin = tab(bob), tab(alice)
    author.go("chats", room)
    author.shows("I have the tent")
    admin.go("chats", room, "members")
    alice.call("DELETE", f"/rooms/{room}/members/bob")
    bob.post("/sync/resume")
    author.shows(MARK, ".bubble")
    author.shows("I have the tent", ".bubble")

    admin.press("Cut off: 1")
    admin.shows("I have the tent", "dialog")
    admin.is_accessible()
    admin.press("Accept all")
    expect(author.page.get_by_text(MARK)).to_have_count(0)
    admin.go("chats", room)
    admin.shows("I have the tent")

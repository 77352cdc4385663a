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


def test_one_members_is_shown_although_a_page_of_anothers_comes_first(pair, person, tab):
    alice, bob = pair
    alice.befriend(carol := person("carol").up())
    room = alice.post("/rooms", {"name": "trip", "members": ["bob", carol.address]})["id"]
    for member, count in ((carol, 40), (bob, 1)):
        wait_for(lambda member=member: member.get("/rooms")["items"])
        member.post("/sync/pause")
        for number in range(count):
            body = {"text": f"{number + 1} of {count}"}
            member.post("/messages", {"to": room, "type": "chat", "body": body})
    for member in (carol, bob):
        alice.call("DELETE", f"/rooms/{room}/members/{member.address}")
        member.post("/sync/resume")
    wait_for(lambda: len(alice.get("/void")["items"]) == 41)
    (admin := tab(alice)).go("chats", room, "members")
    admin.press("Cut off: 1")
    admin.shows("1 of 1", "dialog")
    expect(admin.page.get_by_role("dialog").get_by_role("listitem")).to_have_count(1)


def test_what_a_revoked_device_wrote_is_read_and_accepted_in_the_settings(pair, person, tab):
    alice, bob = pair
    (laptop := person("laptop")).says("device", "join", alice.post("/devices/links")["link"])
    laptop.up()
    wait_for(
        lambda: any(
            each["connected"]
            for each in laptop.get("/status")["peers"]
            if each["address"] == bob.address
        )
    )
    alice.post("/sync/pause")
    laptop.post("/messages", {"to": "bob", "type": "chat", "body": {"text": "see you at six"}})
    (reader := tab(bob)).go("chats", alice.address)
    reader.shows("see you at six", ".bubble")
    laptop.post("/sync/pause")
    (owner := tab(alice)).go("settings", "devices")
    owner.press("Revoke")
    owner.page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    wait_for(lambda: any(each["revoked"] for each in alice.get("/devices")["items"]))
    alice.post("/sync/resume")
    reader.shows(MARK, ".bubble")

    owner.press("Cut off: 1")
    owner.shows("see you at six", "dialog")
    owner.is_accessible()
    owner.press("Accept all")
    expect(reader.page.get_by_text(MARK)).to_have_count(0)
    reader.shows("see you at six", ".bubble")

"""No refusal makes a phone destroy the key to its member's threads."""

import pytest
from playwright.sync_api import expect

from ..household.helpers import open_up
from .test_household import phone  # noqa: F401

pytestmark = pytest.mark.web
# ruff: noqa: F811


def with_a_bot(alice, phone):
    open_up(alice)
    app = phone(alice, alice.post("/family/links", {"name": "bob"})["link"])
    app.go("home", "bots")
    app.field("Name").fill("Tutor")
    app.field("Instructions").fill("Teach")
    app.press("Save")
    app.shows("Tutor")
    return app


def test_a_node_that_does_not_know_the_phone_costs_it_neither_key_nor_letters(named, phone, person):
    app = with_a_bot(alice := named("alice"), phone)
    app.go("home", "family")
    alice.stop()
    app.say("Written while it was away")
    app.shows("Waiting for your node")
    (other := person("other")).home.mkdir()
    for name in ("authority.pem", "remote.json"):
        (other.home / name).write_bytes((alice.home / name).read_bytes())
    other.up()
    app.shows("Scan a pairing code")
    app.page.reload()
    app.shows("Scan a pairing code")
    other.stop()
    alice.up()
    app.shows("Written while it was away")
    app.go("home", "bots")
    app.shows("Tutor")
    assert len(alice.get("/family/messages")["items"]) == 1


def test_a_member_gets_their_threads_on_a_revoked_phone_and_on_a_new_one(named, tab, phone):
    app = with_a_bot(alice := named("alice"), phone)
    alice.call("DELETE", f"/phones/{alice.get('/phones')['items'][0]['id']}")
    app.shows("Scan a pairing code")
    (desk := tab(alice)).go("settings", "family")
    desk.press("Pair a new phone")
    app.page.goto(desk.field("Pairing link").input_value())
    app.shows("If you lose your phones")
    app.open("Recovery code")
    app.press("Make a recovery code")
    code = app.field("Recovery code").input_value()
    expect(app.page.get_by_text("If you lose your phones")).to_have_count(0)
    app.is_accessible()

    new = phone(alice, alice.post("/family/members/bob/links")["link"])
    new.excuse("403")
    new.shows("give your newest recovery code")
    new.field("Recovery code, if you have one").fill(code)
    new.press("Sign in")
    new.shows("Your bots")
    new.go("home", "bots")
    new.shows("Tutor")
    new.go("settings", "profile")
    new.press("Sign out")
    new.shows("Scan a pairing code")
    new.page.wait_for_function("() => !Object.keys(localStorage).some(k => k.includes('session'))")


def test_the_app_tells_of_a_replaced_authority_and_offers_to_take_over(
    named, tab, person, tmp_path
):
    (alice := named("alice")).says("vault", "use", tmp_path / "notes")
    alice.says("backup", file := tmp_path / "backup")
    alice.stop()
    (new := person("new")).says("restore", file, input=(alice.home / "owner.key").read_text())
    (new.home / "authority-replaced.txt").touch()
    (desk := tab(new.up())).shows("named Kithmesh home")
    desk.press("Done")
    desk.go("settings", "devices")
    desk.press("Take over")
    expect(desk.page.get_by_text("still with another machine")).to_have_count(0)
    assert new.get("/status")["standing_by"] == []
    assert "Kithmesh home" not in desk.page.content()
    desk.go("library")
    desk.shows("The vault came from a backup")
    desk.press("Continue")
    expect(desk.page.get_by_text("The vault came from a backup")).to_have_count(0)
    assert not new.get("/vault")["held"]

"""The library asks before it opens a note, says what is so, and saves only what was typed."""

import shutil

import pytest
from playwright.sync_api import expect

from ..mesh import wait_for
from ..vault.helpers import PUBLISHED, lay

pytestmark = pytest.mark.web

MENU = "Who may see this note"


def library(alice, tab, root, files):
    alice.call("PUT", "/vault", {"path": str(lay(root, files))})
    return tab(alice)


def refuse(app):
    app.page.evaluate("() => { window.asked = []; window.confirm = (text) => !asked.push(text) }")


def test_a_move_or_a_mark_that_opens_asks_first(pair, tab, tmp_path):
    alice = pair[0]
    app = library(alice, tab, root := tmp_path / "notes", {"diary.md": "d", "club/a.md": "a"})
    alice.call("PUT", "/vault/sensitivity", {"path": "club", "sensitivity": "friends"})
    app.go("library", "note", "diary.md")
    refuse(app)
    app.field(MENU).select_option("friends")
    wait_for(lambda: app.page.evaluate("asked.length"))
    expect(app.field(MENU).locator("option:checked")).to_contain_text("Private")
    app.press("Move")
    app.field("New path").fill("club")
    app.press("Move")
    wait_for(lambda: app.page.evaluate("asked.length == 2"))
    assert "Friends" in app.page.evaluate("asked[1]")
    assert ((root / "diary.md").exists(), alice.get("/vault")["friends"]) == (True, 1)


def test_the_menu_says_what_is_so_and_pins_private(pair, tab, tmp_path):
    alice = pair[0]
    app = library(alice, tab, root := tmp_path / "notes", {"a.md": "a", "b.md": PUBLISHED})
    app.go("library", "note", "a.md")
    app.press("Notes with published: true")
    app.shows("b.md", "dialog")
    assert alice.get("/vault")["public"] == 0
    app.press("Make them public")
    expect(app.page.locator("dialog[open]")).to_have_count(0)
    lay(root, {"a.md": PUBLISHED + "a"})
    expect(app.field(MENU).locator("option:checked")).to_contain_text("Public", timeout=15_000)
    app.field(MENU).select_option("private")
    wait_for(lambda: app.page.evaluate("0") or alice.get("/notes/a.md")["mark"] == "private")
    app.is_accessible()


def test_saving_changes_only_what_was_typed(pair, tab, tmp_path):
    text = "\ufeffcafe\u0301  \r\nmixed\nlast"
    app = library(pair[0], tab, root := tmp_path / "notes", {"a.md": text})
    app.go("library", "note", "a.md")
    app.press("Edit")
    app.field("Markdown").press("Control+End")
    app.page.keyboard.type("!")
    app.press("Save")
    app.shows("Saved", ".toasts")
    assert (root / "a.md").read_bytes() == f"{text}!".encode()


def test_missing_files_are_told_of_until_their_deletion_is_confirmed(pair, tab, tmp_path):
    alice, bob = pair
    app = library(
        alice, tab, root := tmp_path / "notes", {"trip/a.md": "a", "trip/b.md": "b", "c.md": "c"}
    )
    alice.post("/vault/shares", {"folder": "trip", "to": bob.address})
    wait_for(lambda: bob.get("/mirrors/offered")["items"])
    shutil.rmtree(root / "trip")
    alice.post("/vault/scan")
    app.go("library")
    app.shows("The files of trip/ are missing")
    app.press("I deleted them")
    wait_for(lambda: app.page.evaluate("0") or not bob.get("/mirrors/offered")["items"])

"""Approvals and agents in the app, with a real pointer and keyboard."""

import pytest
from playwright.sync_api import expect

from ..agents.helpers import bearing, said_to
from ..mesh import wait_for
from .browser import PHONE

pytestmark = pytest.mark.web

# The app's timers stand still, so that "an instant later" holds on a slow machine too.
FREEZE = (
    "() => { const set = setTimeout; window.setTimeout = (f, ms) => set(f, ms > 400 ? 1e8 : ms) }"
)


@pytest.fixture
def asking(pair):
    """Has an agent of alice's ask to send bob each text."""
    alice, bob = pair
    token = alice.post("/agents", {"name": "helper", "peers": []})["token"]

    def ask(*texts):
        with bearing(alice, token) as agent:
            wishes = ({"to": "bob", "type": "chat", "body": {"text": text}} for text in texts)
            return [agent.post("/v1/messages", json=each).json()["approval"] for each in wishes]

    return alice, bob, ask


def approve_buttons(page):
    return page.get_by_role("button", name="Approve", exact=True)


def middle(button):
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def waiting(app):
    app.settle()
    return [each["detail"]["body"]["text"] for each in app.person.get("/approvals")["items"]]


@pytest.mark.parametrize("way", ["double click", "two clicks", "double tap", "Enter"])
def test_a_second_press_does_not_approve_the_card_that_slides_up(asking, tab, way):
    alice, _, ask = asking
    ask("one", "two", "six")
    app = tab(alice, **({"viewport": PHONE, "has_touch": True} if way == "double tap" else {}))
    app.go("approvals")
    page, buttons = app.page, approve_buttons(app.page)
    expect(buttons.first).to_be_enabled()
    point = middle(buttons.first)
    if way != "double click":  # whose second click is known by its count, however late
        page.evaluate(FREEZE)

    def press(count):
        if way == "Enter":
            page.keyboard.down("Enter")
        elif way == "double tap":
            page.touchscreen.tap(*point)
        else:
            page.mouse.move(*point)
            for act in (page.mouse.down, page.mouse.up):
                act(click_count=count if way == "double click" else 1)

    buttons.first.focus()
    press(1)
    expect(buttons).to_have_count(2)
    assert middle(buttons.first) == point
    if way == "double click":
        expect(buttons.first).to_be_enabled()
    press(2)
    assert waiting(app) == ["two", "six"]


@pytest.mark.parametrize("way", ["click", "tap"])
def test_a_card_that_has_just_come_takes_a_click_that_is_aimed_at_it(asking, tab, way):
    alice, bob, ask = asking
    (app := tab(alice, has_touch=True)).go("approvals")
    page = app.page
    page.mouse.move(0, 0)
    page.evaluate(FREEZE)
    ask("new")
    (page.mouse.click if way == "click" else page.touchscreen.tap)(*middle(approve_buttons(page)))
    wait_for(lambda: said_to(bob, alice) == ["new"])


def test_a_card_that_slides_under_a_resting_pointer_is_held_until_that_moves(asking, tab):
    alice, bob, ask = asking
    one, _ = ask("one", "two")
    (app := tab(alice)).go("approvals")
    page, buttons = app.page, approve_buttons(app.page)
    x, y = middle(buttons.first)
    page.mouse.move(x, y)
    page.evaluate(FREEZE)
    alice.post(f"/approvals/{one}/refuse")
    expect(buttons).to_have_count(1)
    page.mouse.click(x + 3, y + 2)
    assert waiting(app) == ["two"]
    page.mouse.move(x + 200, y)
    page.mouse.click(x, y)
    wait_for(lambda: said_to(bob, alice) == ["two"])


def test_cards_are_approved_one_after_another_from_one_spot(asking, tab):
    alice, bob, ask = asking
    ask("one", "two", "six")
    (app := tab(alice)).go("approvals")
    for left in (2, 1, 0):
        approve_buttons(app.page).first.click()
        expect(approve_buttons(app.page)).to_have_count(left)
    wait_for(lambda: said_to(bob, alice) == ["one", "two", "six"])


def test_a_refusal_that_came_too_late_is_shown(asking, person, tab):
    alice, _, ask = asking
    (phone := person("phone")).says("device", "join", alice.post("/devices/links")["link"])
    (id,) = ask("one")
    (app := tab(phone.up())).go("approvals")
    app.shows("one")
    phone.post("/sync/pause")
    app.press("Refuse")
    app.shows("Nothing waits for you.")
    alice.post(f"/approvals/{id}/approve")
    phone.post("/sync/resume")
    app.shows("Your refusal came too late.")
    app.page.reload()
    app.shows("Your refusal came too late.")
    app.is_accessible()


def test_an_agents_form_says_what_is_public_and_keeps_the_rest_private(pair, tab):
    alice, bob = pair
    (app := tab(alice)).go("settings", "agents")
    app.field("New agent").fill("shop")
    app.field("What it does (contacts can read this)").fill("Sells plums")
    app.field("Instructions (private)").fill("Never below 3")
    app.press("Add")
    app.press("Instructions")
    expect(app.field("Instructions (private)")).to_have_value("Never below 3")
    app.field("Instructions (private)").fill("Never below 4")
    app.press("Save")
    wait_for(lambda: alice.get("/agents/shop")["instructions"] == "Never below 4")
    wait_for(lambda: "Sells plums" in str(bob.get("/presence")))
    assert "Never" not in str(bob.get("/presence"))

"""A room's text, typed in Chromium while another member is apart."""

import pytest
from playwright.sync_api import expect

from ..mesh import wait_for

pytestmark = pytest.mark.web

PLAN = "Dinner: to be decided later\nBudget: 100 euros"
DONE = "Dinner: table booked at the Red Lion\nBudget: 1500 euros"


class Typist:
    def __init__(self, app, room):
        self.app, self.doc = app, f"/rooms/{room}/doc"
        app.go("chats", room, "text")
        self.area = app.field("Shared text")

    def stored(self):
        return self.app.person.get(self.doc)["value"].get("notes")

    def select(self, words, skip=0, length=None):
        start = self.area.input_value().index(words) + skip
        span = [start, start + (len(words) if length is None else length)]
        self.area.evaluate("(area, span) => (area.focus(), area.setSelectionRange(...span))", span)
        return self

    def press(self, *keys):
        """Each is saved before the next."""
        for key in keys:
            self.app.page.keyboard.press(key)
            self.app.shows("Saved")
        return self

    def paste(self, text):
        self.app.page.keyboard.insert_text(text)
        self.app.shows("Saved")


def typing(one):
    one.select("to be decided later").press(*"table booked at the Red Lion")
    one.select("100").press(*"1500")


def pasting(one):
    one.select("to be decided later").paste("table booked at the Red Lion")
    one.select("100").paste("1500")


def pasting_all(one):
    one.select(PLAN).paste(DONE)


def deleting(one):
    one.select("to be decided later").press("Delete")
    one.select("100").press("Delete")


def backspacing(one):
    one.select("later", 5, 0).press(*["Backspace"] * 19)
    one.select("100 ", 4, 0).press(*["Backspace"] * 4)


def deleting_100(one):
    one.select("100 ").press("Delete")


@pytest.fixture
def apart(pair, tab):
    alice, bob = pair
    room = alice.post("/rooms", {"name": "trip", "members": ["bob"]})["id"]
    wait_for(lambda: bob.get("/rooms")["items"])
    typists = [Typist(tab(each), room) for each in pair]

    def run(first, *changes):
        ops = [{"op": "put", "path": ["notes"], "value": text} for text in ("-", first)]
        heads = alice.call("PATCH", typists[0].doc, {"ops": ops})["heads"]
        wait_for(lambda: bob.get(typists[1].doc)["heads"] == heads)
        for each in typists:
            expect(each.area).to_have_value(first.replace("\r", ""))
        alice.post("/sync/pause")
        for each, change in zip(typists, changes, strict=True):
            change(each)
            wait_for(lambda e=each: e.stored().replace("\r", "") == e.area.input_value())
        alice.post("/sync/resume")
        wait_for(lambda: alice.get(typists[0].doc) == bob.get(typists[1].doc))
        for each in typists:
            expect(each.area).to_have_value(each.stored().replace("\r", ""))
        return typists[0].stored()

    return run


def test_what_is_typed_or_pasted_over_a_placeholder_outlasts_its_deletion(apart):
    for writer, deleter in [(typing, deleting), (pasting, backspacing), (pasting_all, deleting)]:
        assert apart(PLAN, writer, deleter) == DONE, writer
    assert (
        apart(PLAN, pasting, lambda one: one.select(PLAN).paste("Dinner:\nBudget: euros")) == DONE
    )


def test_a_word_that_is_changed_within_stays_whole(apart):
    for changed, writer in [
        ("1500", lambda one: one.select("100", 1, 0).press("5")),
        ("1000", lambda one: one.select("100", 3, 0).press("0")),
        ("2100", lambda one: one.select("100", 0, 0).press("2")),
        ("125", lambda one: one.select("100", 3, 0).press("Backspace", "Backspace", *"25")),
        ("75", lambda one: one.select("100").press("Delete", *"75")),
    ]:
        assert apart("It is 100 euros", writer, deleting_100) == f"It is {changed} euros"
    end = apart(
        "यह काम है",
        lambda one: one.select("काम", 0, 2).paste("ना"),
        lambda one: one.select("काम", 2, 1).paste("न"),
    )
    assert end in ("यह नाम कान है", "यह कान नाम है")
    end = apart("100 euros", lambda one: one.select("100").press(*"75"), deleting_100)
    assert end == "75 euros"


def test_a_word_stays_apart_when_its_line_is_deleted_or_has_no_space(apart):
    for gap in ("\n", "\r\n"):
        first = gap.join(["Menu", "hot soup now", "rice", "tea"])
        for deleter in (
            lambda one: one.select("hot soup now\n").press("Delete"),
            lambda one: one.select("now", 3, 0).press(*["Backspace"] * 13),
            lambda one: (
                one.select("Menu", 0, 0).press("Control+a") and one.paste("Menu\nrice\ntea")
            ),
        ):
            end = apart(first, lambda one: one.select("soup").paste("stew"), deleter)
            assert end == gap.join(["Menu", "stew", "rice", "tea"])
        end = apart(first, *(lambda one, w=w: one.select("tea").press(*w) for w in ("ale", "gin")))
        assert end.split(gap)[3:] in (["ale", "gin"], ["gin", "ale"])
    end = apart(
        "Menu\nhot soup now",
        lambda one: one.select("soup").paste("stew"),
        lambda one: one.select("hot soup ").press("Delete"),
    )
    assert end == "Menu\nstew\nnow"


def test_words_stay_apart_when_both_replace_all_or_the_first_ones_are_deleted(apart):
    end = apart("100", *(lambda one, w=w: one.select("100").press(*w) for w in ("1500", "200")))
    assert end in ("1500 200", "200 1500")
    end = apart(
        "hot soup now\nrice",
        lambda one: one.select("soup").paste("stew"),
        lambda one: one.select("hot soup now\n").press("Delete"),
    )
    assert end == " stew\nrice"


def test_a_box_that_both_tick_is_ticked_once(apart):
    ticking = [lambda one: one.select("[ ]", 1, 1).press("x")] * 2
    assert apart("Shop\n- [ ] milk", *ticking) == "Shop\n- [x] milk"


def test_what_nobody_touched_is_left_as_it_was(apart):
    end = apart(
        "Hello all\r\nBye all",
        lambda one: one.select("Hello", 0, 0).press(*"A ", "Control+End", *" x"),
        lambda one: one.select("Hello", 0, 0).press(*"A ", "Control+End", *" x"),
    )
    assert end == "A A Hello all\r\nBye all x x"

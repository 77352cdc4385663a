"""Conversations and rooms."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from ..agents.helpers import bearing
from ..mesh import wait_for
from .browser import PHONE

pytestmark = pytest.mark.web


def test_unread_counts_notifications_threads_search_and_erasing(pair, tab):
    alice, bob = pair
    app = tab(alice, permissions=["notifications"])
    app.page.evaluate(
        "window.told = []; window.Notification = class { static permission = 'granted';"
        " constructor(title, {body}) { told.push([title, body]) } }; null"
    )
    app.shows("No messages yet.")
    first = bob.chat(alice, "plums are ripe")
    bob.post("/messages", {"to": alice.address, "type": "sensor", "body": {"celsius": 21}})
    expect(app.page).to_have_title("(2) Kithmesh")
    assert app.page.evaluate("told")[0] == ["bob", "plums are ripe"]
    app.open("bob")
    app.shows('"celsius": 21')
    expect(app.page).to_have_title("Kithmesh")

    app.page.locator(".message").first.hover()
    app.page.get_by_role("link", name="Open the thread").first.click()
    app.say("so soon?", "Reply")
    reply = wait_for(lambda: [m for m in bob.conversation(alice) if m["from"] == alice.address])[0]
    assert reply["in_reply_to"] == first["id"]
    app.page.locator(".thread .own").hover()
    app.press("Erase")
    wait_for(lambda: bob.get(f"/messages/{reply['id']}")["erased"])
    app.shows("This message was erased.", ".thread")

    app.field("Search messages").fill("plums")
    app.field("Search messages").press("Enter")
    expect(app.page.locator(".side .entry")).to_have_text([re.compile("plums are ripe")])


def test_a_voice_note_is_recorded_and_plays_inline(pair, tab):
    alice, bob = pair
    hers, his = tab(alice, viewport=PHONE), tab(bob)
    hers.open("bob")
    hers.press("Record a voice note")
    hers.page.get_by_role("button", name="Stop recording").wait_for()
    hers.page.wait_for_timeout(700)  # the length of the recording
    hers.press("Stop recording")
    hers.shows("voice.webm")
    hers.press("Send")
    his.open("alice")
    played = "a => a.play().then(() => new Promise(end => a.onended = () => end(a.currentTime)))"
    assert his.page.locator("audio").evaluate(played) > 0.2


def test_a_stranger_waits_as_a_request_and_a_task_is_a_card(named, tab):
    alice, bob = named("alice"), named("bob")
    app = tab(alice)
    bob.post("/contacts", {"link": alice.get("/identity")["card"]})
    bob.chat(alice, "we met at the lake")
    app.open("Requests")
    app.shows("we met at the lake")
    app.press("Accept")
    app.shows("we met at the lake", ".messages")
    task = bob.post("/tasks", {"to": alice.address, "title": "Name a colour"})
    app.shows("Name a colour", ".work")
    app.field("Result").fill("plum")
    app.field("Result").press("Enter")
    assert bob.get(f"/tasks/{task['id']}", wait=30)["state"] == "completed"
    app.shows("Completed", ".messages")


def test_what_is_typed_while_the_node_is_away_is_kept_and_sent_once(pair, tab):
    alice, bob = pair
    (app := tab(alice)).open("bob")
    alice.post("/sync/pause")
    app.say("first")
    app.shows("Queued")
    app.press("Go online")
    app.shows("Delivered")
    alice.stop()
    app.say("second")
    app.shows("Waiting for your node")
    app.go("graph")
    alice.up()
    expect(app.page.locator(".banner")).to_have_count(0)
    app.go("chats", bob.address)
    bob.chat(alice, "welcome back")
    app.shows("welcome back", ".messages")
    wait_for(lambda: len(bob.conversation(alice)) == 3)
    assert {m["body"]["text"] for m in bob.conversation(alice)} == {
        "first",
        "second",
        "welcome back",
    }
    app.excuse("net::ERR_")


SCROLL = """async (steps) => {
  const box = document.querySelector(".messages .scroll"), seen = [];
  for (const step of steps) {
    box.scrollTop += step;
    for (let i = 0; i < 2; i++) await new Promise(requestAnimationFrame);
    const rows = [...box.querySelectorAll(".message")];
    const top = rows.find((row) => row.offsetTop >= box.scrollTop);
    seen.push([+top.querySelector("p[dir]").textContent, rows.length]);
  }
  return seen;
}"""


def test_of_100_000_messages_few_are_in_the_page_and_scrolling_never_jumps(named, tab):
    alice = named("alice")
    for start in range(0, 100_000, 10_000):
        numbers = range(start, start + 10_000)
        items = [{"to": "self", "type": "chat", "body": {"text": str(n)}} for n in numbers]
        alice.post("/messages/batch", {"items": items})
    (app := tab(alice)).open("Notes to self")
    app.shows("99999", ".messages")
    for step in (-500, 500):
        tops, rows = zip(
            *app.page.evaluate(SCROLL, [step] * (250 if step < 0 else 100)), strict=True
        )
        moves = [(b - a) * step // abs(step) for a, b in itertools.pairwise(tops)]
        assert (min(moves) >= 0, max(moves) <= 12, max(rows) <= 120) == (True, True, True), moves
        assert sum(moves) > 500
    app.press("Go to the newest")
    expect(app.page.locator(".messages").get_by_text("99999")).to_be_in_viewport()


def test_the_caret_and_unsent_typing_survive_others_edits_and_history_shows_them(pair, tab):
    alice, bob = pair
    room = alice.post("/rooms", {"name": "trip", "members": ["bob"]})["id"]
    doc = f"/rooms/{room}/doc"

    def splice(index, text):
        op = {"op": "splice", "path": ["notes"], "index": index, "text": text}
        bob.call("PATCH", doc, {"ops": [op]})

    wait_for(lambda: bob.get("/rooms")["items"])
    splice(0, "😀 tent, map")
    (app := tab(alice)).go("chats", room, "text")
    expect(area := app.field("Shared text")).to_have_value("😀 tent, map")
    area.evaluate("area => (area.focus(), area.setSelectionRange(8, 8))")
    held = []
    app.page.route(re.compile("/doc$"), lambda route: held.append(route))
    app.page.keyboard.type(" sto")
    splice(0, "Take: ")
    wait_for(lambda: alice.get(doc)["value"]["notes"].startswith("Take"))
    app.page.keyboard.type("ve")
    app.page.unroute_all()
    expect(area).to_have_value("Take: 😀 tent, stove map")
    app.page.keyboard.type(",")
    wait_for(
        lambda: app.page.evaluate("0") or bob.get(doc)["value"]["notes"].endswith("stove, map")
    )

    app.press("History", "link")
    app.press("This version")
    expect(app.page.locator("dialog pre")).to_have_text("😀 tent, map")
    app.press("Close")
    app.press("Members", "link")
    app.press("Remove")
    wait_for(lambda: bob.get(f"/rooms/{room}")["state"] == "removed")


def test_one_writes_to_a_contacts_agent_whose_answer_is_marked(pair, tab):
    alice, bob = pair
    token = bob.post("/agents", {"name": "scout"})["token"]
    (app := tab(alice)).open("bob")
    app.field("Write to").select_option("scout")
    app.say("Will it rain?")
    with bearing(bob, token) as scout:
        (mail,) = scout.get("/v1/inbox?wait=30").json()["items"]
        answer = {"to": "alice", "type": "chat", "body": {"text": "No"}, "in_reply_to": mail["id"]}
        scout.post("/v1/messages", json=answer | {"to": mail["from"]}).raise_for_status()
    app.shows("Agent scout", ".bubble.by-agent")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(pair, tab):
    alice, bob = pair
    app = tab(alice)
    pages = [app.context.new_page() for _ in range(7)]
    for page in pages:
        page.goto(alice.post("/logins")["link"])
        page.locator(".entry").first.wait_for()
    for closed in (app.page, pages.pop(0)):
        closed.close()
    bob.chat(alice, "to all")
    for page in pages:
        expect(page.get_by_text("to all")).to_be_visible()


def test_signing_in_again_does_not_sign_out_an_open_tab(pair, tab):
    alice, bob = pair
    app, held = tab(alice), []
    app.settle()
    # The answer's cookie is set, but its key has not reached the new tab yet.
    (new := app.context.new_page()).route("**/v1/session", lambda route: held.append(route))
    new.goto(alice.post("/logins")["link"], wait_until="commit")
    wait_for(lambda: new.wait_for_timeout(10) or held)
    answer = held[0].fetch()
    bob.chat(alice, "meanwhile")
    expect(app.page.get_by_text("meanwhile")).to_be_visible()
    held[0].fulfill(response=answer)
    expect(new.get_by_text("meanwhile")).to_be_visible()


def test_a_link_that_was_used_says_so(named, tab):
    alice, bob, carol = map(named, ("alice", "bob", "carol"))
    carol.post("/contacts", {"link": (link := bob.post("/invites")["link"])})
    wait_for(lambda: bob.get("/contacts")["items"])
    (app := tab(alice)).press("Connect with someone")
    app.field("Or paste a link that you were given").fill(link)
    app.press("Add")
    app.shows("That link no longer works.")


def lose_one_answer(app, pattern, method):
    lost = []

    def handle(route):
        if lost or route.request.method != method:
            return route.fallback()
        lost.append(route.fetch().status)
        return route.abort()

    app.page.route(re.compile(pattern), handle)
    return lost


def test_a_draft_keeps_its_recipient_and_files_and_a_lost_answer_repeats_nothing(pair, tab):
    alice, bob = pair
    bob.post("/agents", {"name": "scout"})
    (app := tab(alice)).open("bob")
    app.field("Write to").select_option("scout")
    app.page.get_by_role("textbox", name="Message").fill("Read this")
    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"}
    app.page.locator("[type=file]").set_input_files(file)
    app.go("graph")
    app.open("Chats")
    app.open("bob")
    lost = lose_one_answer(app, "/v1/messages$", "POST")
    app.press("Send")
    app.shows("Read this", ".messages")
    expect(app.page.locator(".unsent > *")).to_have_count(0)
    (sent,) = alice.conversation(bob)
    assert (lost, sent["to_agent"], len(sent["attachments"])) == ([200], "scout", 1)
    assert "net::ERR_" in app.faults.pop()


def test_two_who_type_alike_at_one_place_keep_their_words_whole(pair, tab):
    alice, bob = pair
    room = alice.post("/rooms", {"name": "trip", "members": ["bob"]})["id"]
    wait_for(lambda: bob.get("/rooms")["items"])
    for each in (tabs := [*map(tab, pair)]):
        each.go("chats", room, "text")
        each.shows("Saved")
    hers, his = (each.field("Shared text") for each in tabs)
    lost = lose_one_answer(tabs[0], "/doc$", "PATCH")
    hers.fill("- milk\n- ")
    expect(his).to_have_value("- milk\n- ")
    his.evaluate("area => (area.focus(), area.setSelectionRange(7, 7))")
    his.press_sequentially("- eggs\n")
    expect(hers).to_have_value("- milk\n- eggs\n- ")
    hers.press_sequentially("bread\n")
    expect(his).to_have_value(start := "- milk\n- eggs\n- bread\n")
    assert lost == [200] and "net::ERR_" in tabs[0].faults.pop()

    his.press("Control+End")
    for one, other in zip(fox := "the quick fox ", dog := "the lazy dogs ", strict=True):
        hers.press_sequentially(one, delay=40)
        his.press_sequentially(other, delay=40)
    # While the first words were unfinished they touched, so each writer may have parted them.
    for area in (hers, his):
        expect(area).to_have_value(
            re.compile(f"^{start}({fox} *{dog}|{dog} *{fox})$".replace("\n", r"\n"))
        )


def test_reading_elsewhere_clears_the_count_and_an_odd_status_is_only_text(pair, tab):
    alice, bob = pair
    app = tab(alice)
    bob.post("/messages", {"to": "alice", "type": "task.result", "body": {"status": "__proto__"}})
    expect(app.page).to_have_title("(1) Kithmesh")
    alice.post("/conversations/bob/read")
    expect(app.page).to_have_title("Kithmesh")
    app.open("bob")
    app.shows("__proto__")

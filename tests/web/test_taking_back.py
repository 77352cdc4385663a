"""Erased words leave the page, a discarded message is not sent, and a form saves only its edits."""

import pytest
from playwright.sync_api import expect

from ..mesh import wait_for

pytestmark = pytest.mark.web

NOTIFICATIONS = """
  window.shown = new Set();
  window.Notification = class {
    static permission = 'granted';
    constructor(title, {body}) { shown.add(this.body = body) }
    close() { shown.delete(this.body) }
  };
  document.hasFocus = () => false;
"""


def holds_nowhere(app, words):
    expect(app.page.locator("body")).not_to_contain_text(words)
    assert words not in app.page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def held(app, path):
    """The requests for a path, which wait as at a slow node."""
    routes = []
    app.page.route(f"**/v1/{path}*", lambda route: routes.append(route))
    return routes


def until(app, condition):
    wait_for(lambda: app.page.evaluate("true") and condition())


def texts(person, other):
    return [each["body"] and each["body"]["text"] for each in person.conversation(other)]


def test_erased_words_leave_search_results_quotes_and_notifications(pair, tab):
    alice, bob = pair
    app = tab(alice)
    app.page.evaluate(NOTIFICATIONS + "null")
    app.open("bob")
    app.shows("No messages yet.", ".messages")
    sent = bob.chat(alice, "the code is walnut")
    app.page.locator(".message").hover()
    app.press("Reply")
    app.shows("walnut", ".composer")
    app.field("Search messages").fill("code")
    app.field("Search messages").press("Enter")
    app.shows("walnut", ".side")
    assert app.page.evaluate("[...shown]") == ["the code is walnut"]

    bob.call("DELETE", f"/messages/{sent['id']}")
    holds_nowhere(app, "walnut")
    assert app.page.evaluate("[...shown]") == []
    app.page.reload()
    app.shows("This message was erased.", ".composer")
    app.say("which?")
    assert wait_for(lambda: bob.conversation(alice)[1:])[0]["in_reply_to"] == sent["id"]


def test_a_strangers_erased_words_leave_the_requests_and_an_introduction_shows(pair, named, tab):
    (alice, bob), carol = pair, named("carol")
    carol.befriend(bob, "bob")
    app = tab(alice)
    bob.post(
        "/introductions", {"peers": [alice.address, carol.address], "names": ["", "<b>Cy</b>"]}
    )
    app.open("Requests")
    app.shows("Introduced by bob")
    app.shows("<b>Cy</b>")
    wait_for(lambda: carol.get("/requests")["items"])
    carol.call("PATCH", f"/contacts/{alice.address}", {"trust": "direct"})
    sent = carol.chat(alice, "walnut")
    app.shows("walnut")
    carol.call("DELETE", f"/messages/{sent['id']}")
    holds_nowhere(app, "walnut")
    app.press("Decline")
    app.shows("Nobody is waiting.")


def test_a_retracted_post_leaves_the_results_of_explore(pair, tab):
    alice, bob = pair
    post = bob.post("/posts", {"text": "plums and walnuts"})
    app = tab(alice)
    app.go("feed", "explore")
    app.page.get_by_role("searchbox").fill("plums")
    app.page.get_by_role("searchbox").press("Enter")
    app.shows("walnuts")
    bob.call("DELETE", f"/posts/{post['id']}")
    holds_nowhere(app, "walnuts")


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_message_that_is_discarded_during_its_upload_is_not_sent(pair, tab, elsewhere):
    alice, bob = pair
    app = tab(alice)
    app.excuse("ERR_")
    app.open("bob")
    uploads = held(app, "files")
    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"private"}
    app.page.locator("input[type=file]").set_input_files(file)
    app.say("not for bob")
    until(app, lambda: uploads)
    page = app.page
    if elsewhere:
        (page := app.context.new_page()).goto(app.page.url)
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".unsent .row")).to_have_count(0)
    uploads[0].continue_()
    app.say("for bob")
    until(app, lambda: "for bob" in texts(bob, alice))
    assert texts(bob, alice) == ["for bob"]
    expect(app.page.locator(".unsent .row")).to_have_count(0)


def test_a_message_that_is_discarded_too_late_is_erased_and_that_is_said(pair, tab):
    alice, bob = pair
    app = tab(alice)
    app.open("bob")
    posts = held(app, "messages")
    app.say("not for bob")
    until(app, lambda: posts)
    app.press("Discard")
    app.shows("It may have reached your node already.", ".toasts")
    posts[0].continue_()
    app.shows("It had been sent already, and is now erased.", ".toasts")
    wait_for(lambda: texts(bob, alice) == [None])


def test_a_form_writes_back_nothing_that_was_changed_elsewhere(named, tab):
    alice = named("alice")
    post = alice.post("/posts", {"text": "Plums."})
    app = tab(alice)
    app.go("feed", "write", post["id"])
    app.field("Topics").fill("garden")
    alice.call("PATCH", f"/posts/{post['id']}", {"text": "Plums. And pears."})
    app.press("Save")
    app.shows("#garden")
    assert alice.get(f"/posts/{post['id']}")["text"] == "Plums. And pears."

    app.go("feed", "write", post["id"])
    app.field("Markdown").fill("Plums. And figs.")
    alice.call("PATCH", f"/posts/{post['id']}", {"topics": ["fruit"]})
    app.press("Save")
    app.shows("#fruit")
    assert alice.get(f"/posts/{post['id']}")["text"] == "Plums. And figs."

    app.go("settings")
    app.field("About you, which anyone can read").fill("Grows plums")
    alice.call("PATCH", "/profile", {"name": "alicia"})
    app.press("Save")
    app.shows("Saved", ".toasts")
    assert alice.get("/profiles/self")["name"] == "alicia"

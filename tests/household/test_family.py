"""The family's chat, and threads that nobody else can read."""

import re

import httpx
import pytest

from ..agents.helpers import bearing, endpoint
from ..mesh import wait_for
from .helpers import Phone, member


def echo(body, _):
    said = "|".join(each["content"] for each in body["messages"])
    return 200, {"choices": [{"message": {"content": f"<{said}>" + "tools" * ("tools" in body)}}]}


def ask(who, thread, text, **more):
    path = f"/family/threads/{thread}/messages"
    who.post(path, {"text": text, **more})
    return wait_for(lambda: (last := who.get(path)["items"][0])["by"] == "assistant" and last)[
        "text"
    ]


def test_all_chat_and_a_retry_is_said_once(alice):
    bob, carol = member(alice, "bob"), member(alice, "carol")
    with carol.http.stream("GET", "/v1/notices") as notices:
        names = (line for line in notices.iter_lines() if line.startswith("event"))
        assert {next(names), next(names)} == {"event: family", "event: threads"}
        alice.chat(alice, "none of theirs")
        bob.post("/family/threads", {})
        for who in (bob, bob, alice):
            who.post("/family/messages", {"text": "Dinner?", "idempotency_key": "k"})
        assert next(names) == "event: family"
    assert [each["by"] for each in carol.get("/family/messages")["items"]] == [
        "owner",
        bob.me["id"],
    ]
    assert bob.http.put("/v1/family/me", json={"name": " ALICE"}).status_code == 400
    bob.call("PUT", "/family/me", {"name": "Robert", "about": "Cooks"})
    assert [each["name"] for each in carol.get("/family/members")["items"]] == [
        "alice",
        "carol",
        "Robert",
    ]


def test_nobody_else_can_read_a_members_threads_by_any_route(alice):
    bob, carol = member(alice, "bob"), member(alice, "carol")
    bot = bob.post("/family/bots", {"name": "secret bot", "instructions": "Be secret"})["id"]
    thread = bob.post("/family/threads", {"bot": bot})["id"]
    bob.post(f"/family/threads/{thread}/messages", {"text": "secret one"})
    assert "tell the owner" in wait_for(lambda: bob.get("/family/threads")["items"][0]["error"])
    with endpoint(echo) as url:
        alice.call("PUT", "/engines/model", {"url": url, "name": "m"})
        first = ask(bob, thread, "secret two", idempotency_key="k")
        assert first == "<Be secret|secret one\n\nsecret two>"
        assert ask(bob, thread, "secret two", idempotency_key="k") == first
        own = alice.post("/family/threads", {})["id"]
        assert ask(alice, own, "mine").endswith("|mine>")
    alice.stop()
    alice.up().post("/rebuild")
    tablet = Phone(alice, bob.post("/phones/links")["link"])
    assert [each["title"] for each in tablet.get("/family/threads")["items"]] == ["secret one"]
    assert bob.http.get(f"/v1/family/threads/{own}/messages").status_code == 404

    paths, device = (
        alice.http.get("/openapi.json").json()["paths"],
        alice.get("/identity")["device"],
    )
    fill = {
        "thread": thread,
        "device": device,
        "address": "self",
        "name": f"kith.words.thread.{thread}",
    }
    token = alice.post("/agents", {"name": "spy", "sensitivity": "private", "peers": ["self"]})[
        "token"
    ]
    with bearing(alice, token) as agent:
        for path in (
            p
            for p, verbs in paths.items()
            if "get" in verbs and not re.search("events|notices|subscr", p)
        ):
            url = re.sub(r"\{(\w+)\}", lambda found: fill.get(found[1], thread), path)
            for http in (alice.http, carol.http, agent):
                assert (
                    b"secret " not in http.get(url, params={"q": "secret", "timeout": 1}).content
                ), path
    last = alice.chat(alice, "the end")["id"]
    with alice.http.stream("GET", "/v1/events?after=0") as events:
        assert last in next(
            line for line in events.iter_lines() if "secret" in line or last in line
        )
    # Nor in any file of the home, which the owner could open in a terminal.
    assert not [f for f in alice.home.iterdir() if f.is_file() and b"secret one" in f.read_bytes()]

    bob.call("DELETE", f"/family/threads/{thread}")
    assert tablet.get("/family/threads")["items"] == []


def test_removing_a_member_ends_their_access_at_once(alice):
    bob = member(alice, "bob")
    tablet, spare = (
        Phone(alice, bob.post("/phones/links")["link"]),
        bob.post("/phones/links")["link"],
    )
    assert bob.http.post("/v1/family/threads", json={"preset": "claude"}).status_code == 403
    with bob.http.stream("GET", "/v1/notices") as notices, pytest.raises(httpx.RemoteProtocolError):
        alice.call("DELETE", "/family/members/bob")
        notices.read()
    assert {each.http.get("/v1/family/messages").status_code for each in (bob, tablet)} == {401}
    with pytest.raises(AssertionError, match="used or has expired"):
        Phone(alice, spare)
    assert member(alice, "bob").me["id"] != bob.me["id"]


def test_a_members_past_goes_to_a_new_model_only_when_they_agree(alice):
    bob, seen = member(alice, "bob"), []
    path = f"/family/threads/{(thread := bob.post('/family/threads', {})['id'])}"
    with endpoint(echo) as first, endpoint(lambda *got: seen.append(got) or echo(*got)) as second:
        alice.call("PUT", "/engines/model", {"url": first, "name": "m"})
        ask(bob, thread, "secret")
        alice.call("PUT", "/engines/model", {"url": second, "name": "m"})
        bob.post(f"{path}/messages", {"text": "more"})
        assert second[7:] in wait_for(lambda: bob.get("/family/threads")["items"][0]["error"])
        assert seen == []
        bob.call("PUT", f"{path}/answer")
        assert wait_for(lambda: seen)


def test_a_member_takes_no_ones_name_and_sends_only_so_much(alice):
    links = [alice.post("/family/links", {"name": "bob"})["link"] for _ in range(2)]
    bob = Phone(alice, links[0])
    with pytest.raises(AssertionError, match="someone in the family has it"):
        Phone(alice, links[1])
    for name in ("alice\u200b", "\u200b", "owner"):
        assert bob.http.put("/v1/family/me", json={"name": name}).status_code == 400
    code = alice.post("/phones/links")["link"].rpartition("/")[2]
    assert bob.http.post("/v1/session", json={"code": code}).status_code == 409

    hers = alice.post("/family/messages", {"text": "mine"})["id"]
    his = bob.post("/family/messages", {"text": "😀" * 20_000})["id"]
    assert bob.http.delete(f"/v1/family/messages/{hers}").status_code == 404
    alice.call("DELETE", f"/family/messages/{his}")
    assert [each["id"] for each in bob.get("/family/messages")["items"]] == [hers]
    assert bob.http.post("/v1/family/messages", json=[{}] * 100_000).status_code == 413
    padded, kind = b'{"text": "a"}'.ljust(250_000), {"Content-Type": "application/json"}
    codes = [
        bob.http.post("/v1/family/bots", content=padded, headers=kind).status_code
        for _ in range(35)
    ]
    assert (codes[0], codes[-1]) == (400, 429)


def test_removing_one_who_has_not_joined_yet_ends_their_code(alice):
    link = alice.post("/family/links", {"name": "Bob"})["link"]
    assert alice.call("DELETE", "/family/members/bob")["name"] == "Bob"
    phone = Phone(alice, origin=link)
    assert phone.http.post("/v1/session", json={"code": link.rpartition("/")[2]}).status_code == 403
    assert [each["id"] for each in alice.get("/family/members")["items"]] == ["owner"]

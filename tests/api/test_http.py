import json
import re
import threading
from base64 import b64decode
from contextlib import ExitStack
from datetime import datetime

import httpx
import pytest

from kithmesh.store.log import check_consistency, check_inclusion

from .. import oracle
from ..mesh import Person, agree, wait_for


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("http")
        alice, bob = (
            Person(folder / name, stack).up("--listen", "127.0.0.1:0") for name in ("alice", "bob")
        )
        bob.befriend(alice, "alice")
        alice.call("PATCH", f"/contacts/{bob.address}", {"alias": "bob"})
        yield alice, bob


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    about_item = {"item"} if document["detail"].startswith("item ") else set()
    assert set(document) == {"type", "title", "status", "detail"} | about_item
    assert document["status"] == status
    return document["detail"]


def operations(person):
    paths = person.http.get("/openapi.json").json()["paths"]
    return [
        (verb.upper(), path, found)
        for path, verbs in paths.items()
        for verb, found in verbs.items()
    ]


def test_every_route_needs_the_token_even_on_loopback(pair):
    """Rule 17."""
    alice, _ = pair
    token = alice.info()["token"]
    with httpx.Client(base_url=alice.info()["api"], trust_env=False) as nobody:
        for verb, path, _ in operations(alice):
            if (verb, path) == ("POST", "/v1/session"):  # which takes a link's code instead
                continue
            for header in (
                b"",
                b"Bearer",
                f"Bearer {token[:-1]}".encode(),
                f"Basic {token}".encode(),
                b"Bearer \xff",
            ):
                problem(
                    nobody.request(verb, path, headers={"Authorization": header}, content="{"), 401
                )
        assert nobody.get("/%761/identity").status_code == 401
        assert nobody.post("/v1/messages", content="{").headers["connection"] == "close"
    assert "loopback" in pair[0].fails(
        "up", "--home", alice.home.with_name("other"), "--api", "0.0.0.0:0"
    )


def test_the_openapi_document_is_complete_and_its_page_needs_no_network(pair):
    alice, _ = pair
    for verb, path, operation in operations(alice):
        assert operation["description"], (verb, path)
        assert "application/problem+json" in operation["responses"]["default"]["content"]
        for media, content in operation["responses"]["200"]["content"].items():
            assert content["schema"] if media == "application/json" else True, (verb, path)
    document = alice.http.get("/openapi.json").json()
    assert "from" in document["components"]["schemas"]["Message"]["properties"]
    assert document["security"] == [{"token": []}]
    page = alice.http.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) >= 2 and "http" not in page.replace("http-equiv", "")
    assert all(alice.http.get(asset).status_code == 200 for asset in assets)


def test_a_message_has_the_documented_shape_and_a_retry_is_the_same_one(pair):
    alice, bob = pair
    new = {"to": "bob", "type": "my.type", "body": [1, {"é": None}]}
    first, again = (
        alice.http.post("/v1/messages", json=new, headers={"Idempotency-Key": "k"}).json()
        for _ in range(2)
    )
    assert first["id"] == again["id"]
    problem(
        alice.http.post("/v1/messages", json={**new, "body": 2}, headers={"Idempotency-Key": "k"}),
        409,
    )
    wait_for(lambda: alice.get(f"/messages/{first['id']}")["state"] == "delivered")
    received = bob.get(f"/messages/{first['id']}")
    assert datetime.fromisoformat(received.pop("sent_at")).utcoffset().total_seconds() == 0
    assert received == {
        "id": first["id"],
        "from": alice.address,
        "to": bob.address,
        "type": "my.type",
        "body": new["body"],
        "in_reply_to": None,
        "state": "delivered",
        "erased": False,
        "attachments": [],
        "stream": None,
        "agent": None,
        "to_agent": None,
    }
    problem(bob.http.delete(f"/v1/messages/{first['id']}"), 403)
    assert alice.call("DELETE", f"/messages/{first['id']}")["body"] is None
    wait_for(lambda: bob.get(f"/messages/{first['id']}")["body"] is None)


def test_a_batch_is_one_commit(pair):
    alice, bob = pair
    held = len(alice.conversation(bob))
    items = [{"to": bob.address, "type": "n", "body": n} for n in range(300)]
    sent = alice.post("/messages/batch", {"items": items})["items"]
    assert agree(alice, bob, held + 300)[held:] == [{**m, "state": "delivered"} for m in sent]
    newest = bob.get("/conversations/alice/messages", order="desc", limit=2)
    assert [m["body"] for m in newest["items"]] == [299, 298] and newest["next"]
    assert alice.post("/messages/batch", {"items": []}) == {"items": []}


def message(**fields):
    return json.dumps({"to": "bob", "type": "t", "body": 1, **fields})


@pytest.mark.parametrize(
    ("verb", "path", "content", "status", "says"),
    [
        ("POST", "/messages", '{"to": "bob",', 400, "not valid JSON"),
        ("POST", "/messages", b'{"to": "\xff"}', 400, "body"),
        ("POST", "/messages", "[" * 100_000, 400, "body"),
        ("POST", "/messages", '{"to": "bob", "type": "t"}', 400, "body: Field required"),
        ("POST", "/messages", message(reply_to="x"), 400, "reply_to"),
        ("POST", "/messages", message(body=float("nan")), 400, "not finite"),
        ("POST", "/messages", message(body="\ud800"), 400, "Unicode"),
        ("POST", "/messages", message(to="\ud800"), 404, "no peer"),
        ("POST", "/messages", message(type="kith.keys"), 400, "node's own"),
        ("POST", "/messages", message(to="nobody"), 404, "no peer"),
        ("POST", "/messages", message(body="x" * 2**20), 413, "limit"),
        ("POST", "/messages", message(body="x" * 2**25), 413, "at most"),
        (
            "POST",
            "/messages/batch",
            f'{{"items": [{message()}, {message(to="?")}]}}',
            404,
            "item 1",
        ),
        (
            "POST",
            "/messages/batch",
            f'{{"items": [{message()}, {message(type="")}]}}',
            400,
            "item 1",
        ),
        ("POST", "/contacts", '{"link": "kith://invite/abc"}', 400, "mistyped"),
        ("POST", "/invites", '{"advertise": ["nowhere"]}', 400, "HOST:PORT"),
        ("PATCH", "/contacts/bob", '{"trust": "friend"}', 400, "'referred'"),
        ("POST", "/bundles", "not a bundle", 400, "not a bundle"),
        ("GET", "/bundles?for=nobody", None, 404, "no peer"),
        ("GET", "/messages/zzz", None, 404, "no message"),
        ("GET", "/conversations/bob/messages?limit=1001", None, 400, "limit"),
        ("GET", "/conversations/bob/messages?after=zz", None, 400, "cursor"),
        ("GET", "/inbox?after=-1", None, 400, "cursor"),
        ("GET", "/inbox?after=99999999", None, 400, "cursor"),
        ("GET", "/inbox?wait=nan", None, 400, "wait"),
        ("GET", "/events?after=x", None, 400, "cursor"),
        ("GET", "/logs/nonsense/checkpoint", None, 400, "not an address"),
        ("GET", "/nowhere", None, 404, "/docs"),
        ("DELETE", "/identity", None, 405, "/docs"),
    ],
    ids=range(29),
)
def test_bad_input_gets_one_problem_and_changes_nothing(pair, verb, path, content, status, says):
    alice, _ = pair
    wait_for(
        lambda: all((s := p.get("/status"))["settled"] and s["peers"][0]["synced"] for p in pair)
    )
    before = alice.get("/logs")
    response = alice.http.request(
        verb, f"/v1{path}", content=content, headers={"Content-Type": "application/json"}
    )
    assert says in problem(response, status)
    assert alice.get("/logs") == before


def test_a_forgotten_content_type_is_named(pair):
    assert "Content-Type" in problem(pair[0].http.post("/v1/messages", content=message()), 400)


def test_the_inbox_waits_for_news_and_always_gives_a_cursor(pair):
    alice, bob = pair
    cursor = alice.get("/status")["cursor"]
    assert alice.get("/inbox", after=cursor, wait=0.05)["items"] == []
    pages = []
    waiter = threading.Thread(
        target=lambda: pages.append(alice.get("/inbox", after=cursor, wait=30))
    )
    waiter.start()
    alice.chat(bob, "my own does not end the wait")
    sent = bob.chat(alice, "news")
    waiter.join()
    assert [m["id"] for m in pages[0]["items"]] == [sent["id"]]
    rest = alice.get("/inbox", after=pages[0]["next"])
    assert rest["items"] == [] and rest["next"]


def events(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            fields.update([line.split(": ", 1)])
        else:
            if fields.get("event") == "message":
                yield fields["id"], json.loads(fields["data"])["body"]["text"]
            fields = {}


def test_the_event_stream_resumes_with_last_event_id(pair):
    alice, bob = pair
    awkward = "two\n\ndata: lines\u2028"
    with alice.http.stream("GET", "/v1/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        bob.chat(alice, awkward)
        last, text = next(events(response))
    assert text == awkward
    for text in ("missed", "missed too"):
        bob.chat(alice, text)
    with alice.http.stream("GET", "/v1/events", headers={"Last-Event-ID": last}) as response:
        stream = events(response)
        assert [next(stream)[1] for _ in range(2)] == ["missed", "missed too"]


def test_raw_entries_and_proofs_check_out_against_the_checkpoint(pair):
    alice, bob = pair
    device = alice.get("/identity")["device"]
    alice.post("/sync/pause")
    wait_for(lambda: alice.get("/status")["settled"])
    entries, after = [], {}
    while after is not None:
        page = alice.get(f"/logs/{device}/entries", limit=7, **after)
        entries += page["items"]
        after = page["next"] and {"after": page["next"]}
    leaves = [b64decode(entry["leaf"]) for entry in entries]
    for entry, leaf in zip(entries, leaves, strict=True):
        if entry["payload"]:
            parts = (
                bytes.fromhex(entry["channel"]),
                entry["seq"],
                entry["erasable"],
                b64decode(entry["payload"]),
            )
            assert oracle.leaf(*parts) == leaf
    _, size, root, *_ = alice.http.get(f"/v1/logs/{device}/checkpoint").text.split("\n")
    assert (int(size), b64decode(root)) == (len(leaves), oracle.root(leaves))

    def hashes(**query):
        return [*map(b64decode, alice.get(f"/logs/{device}/proof", **query)["hashes"])]

    check_inclusion(b64decode(root), len(leaves), 2, leaves[2], hashes(index=2))
    check_consistency(
        oracle.root(leaves[:3]), 3, b64decode(root), len(leaves), hashes(**{"from": 3})
    )
    problem(alice.http.get(f"/v1/logs/{device}/proof"), 400)
    (held,) = (log for log in bob.get("/logs")["items"] if log["device"] == device)
    assert (held["owner"], held["forked"]) == (alice.address, False) and held["held"] < held["size"]
    assert alice.post("/sync/resume")["paused"] is False

"""Streams, projections and reactors, from real processes over HTTP and through `kith`."""

import csv
import io
import json
import threading
from contextlib import ExitStack

import pytest

from kithmesh.api import Client, NewEvent, NotFound

from ..mesh import Person, wait_for
from .test_http import problem

APP = """
from pathlib import Path
from kithmesh.api import Projection, reactor

class Base(Projection):
    stream = "expenses"

class Balances(Base):
    name = "balances"

    def apply(self, event, view):
        view[event.author] = view.get(event.author, 0) + event.body["cents"]

@reactor("journal", stream="expenses")
async def journal(event, node):
    with Path(__file__).with_suffix(".calls").open("a") as file:
        print(event.body["cents"], file=file)
"""
TOML = """
[projections.tasks]
stream = "tasks"
kind = "latest"
key = "id"
indexes = ["zip", "size"]
"""


@pytest.fixture(scope="module")
def alice(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    (folder / "tasks.toml").write_text("\ufeff" + TOML.replace("\n", "\r\n"), newline="")
    with ExitStack() as stack:
        yield Person(folder / "alice", stack).up(
            "--listen", "127.0.0.1:0", "--app", folder / "tasks.toml"
        )


def put(person, stream, *bodies):
    return person.post(
        f"/streams/{stream}", {"items": [{"type": "put", "body": b} for b in bodies]}
    )["items"]


def declare(person, name):
    person.call("PUT", f"/projections/{name}", {"stream": name, "kind": "latest", "key": "id"})


@pytest.mark.slow
def test_an_app_file_runs_on_two_nodes_and_its_reactor_survives_a_kill(person, tmp_path):
    (app := tmp_path / "json.py").write_text(APP)
    alice, bob = person("alice").up("--app", app), person("bob").up()
    bob.befriend(alice, "alice")
    assert "delivered" in bob.says(
        "stream", "append", "expenses", "spent", '{"cents": 5}', "--in", "alice"
    )
    row = alice.get(f"/projections/balances/{bob.address}", **{"in": bob.address})
    assert row == {"key": bob.address, "value": 5}
    wait_for(lambda: alice.get("/reactors")["items"][0]["lag"] == 0)
    alice.process.kill()
    alice.process.wait()

    # With no node running and no code loaded, an event comes in.
    alice.says("stream", "append", "expenses", "spent", '{"cents": 7}', "--in", bob.address)
    assert "--app FILE" in alice.fails("query", "balances", "--in", bob.address)
    assert len(alice.json("query", "balances", "--in", bob.address, "--app", app)["items"]) == 2
    alice.up("--app", app).says("rebuild")
    wait_for(lambda: alice.get("/reactors")["items"][0]["lag"] == 0)
    assert (tmp_path / "json.calls").read_text() == "5\n7\n"

    bob.call("POST", "/streams/expenses", {"type": "spent", "body": {}}, **{"in": "alice"})
    wait_for(lambda: alice.get("/reactors")["items"][0]["retrying"])
    assert 'event.body["cents"]' in alice.says("projection", "failures", "balances")
    assert "KeyError: 'cents'" in alice.says("reactors")
    assert alice.says("projection", "list").split()[-4:] == ["v1", "ready", "0", "1"]


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.py", None, "No such file"),
        ("a.py", "x = 1\ndef broken(:\n", "at line 2"),
        ("a.py", "import json\n\njson.loads('{')\n", "at line 3: json.decoder.JSONDecodeError"),
        ("a.py", "import absent_module\n", "No module named 'absent_module'"),
        ("a.py", "from kithmesh.api import Projection\n", "defines no Projection"),
        ("a.py", APP.replace('name = "balances"', "pass"), "Balances cannot be a projection"),
        ("a.py", APP.replace("async def", "def"), "async def"),
        (
            "a.py",
            APP.replace("    def apply", "    def __init__(self, x): ...\n    def apply"),
            "Balances cannot be a projection",
        ),
        ("a.txt", APP, ".py or a .toml"),
        ("a.toml", "[projections.x\n", "line 1"),
        ("a.toml", TOML.replace("projections.", ""), "[projections.NAME]"),
        ("a.toml", TOML.replace("latest", "newest"), "tasks.kind"),
    ],
    ids=range(12),
)
def test_an_app_that_fails_to_load_names_the_cause_and_changes_nothing(
    person, tmp_path, name, content, says
):
    if content:
        (tmp_path / name).write_text(content)
    assert says in person("alice").fails("up", "--app", tmp_path / name)
    assert not person("alice").home.exists()


def test_streams_over_http(alice):
    def post(body, **options):
        return alice.http.post("/v1/streams/log", json=body, **options)

    one, again = (
        post({"type": "a", "body": None}, headers={"Idempotency-Key": "k"}).json() for _ in range(2)
    )
    assert one == again and (one["from"], one["body"], one["stream"]) == (
        alice.address,
        None,
        "log",
    )
    assert "position 1" in problem(post({"type": "b", "body": 1, "expected": 0}), 409)
    for wrong in ({}, {"type": "a"}, {"type": "a", "body": 1, "items": []}):
        assert "either" in problem(post(wrong), 400)
    assert "no peer" in problem(post({"type": "a", "body": 1}, params={"in": "nobody"}), 404)

    page, later = alice.get("/streams/log"), []
    assert (page["items"], page["next"]) == ([one], None)
    waiter = threading.Thread(
        target=lambda: later.append(
            alice.get("/streams/log", type="b", after=page["cursor"], wait=30)
        )
    )
    waiter.start()
    sent = post(
        {"items": [{"type": "a", "body": 1}, {"type": "b", "body": 2}], "expected": 1}
    ).json()["items"]
    waiter.join()
    assert later[0]["items"] == sent[1:] and later[0]["next"]
    assert alice.call("DELETE", f"/streams/log/{sent[0]['id']}")["erased"]
    assert alice.call("DELETE", f"/messages/{sent[1]['id']}")["erased"]


@pytest.mark.parametrize("query", ["inn=bob", "in=self&expected=0"])
def test_a_write_with_an_unknown_parameter_is_refused(alice, query):
    answer = alice.http.post(f"/v1/streams/guarded?{query}", json={"type": "t", "body": 1})
    assert answer.status_code == 400 and "in its URL" in answer.json()["detail"]
    assert alice.get("/streams/guarded")["items"] == []
    assert "in its URL" in alice.http.delete("/v1/session?every=true").json()["detail"]


def test_etags_and_waiting_for_a_change(alice):
    declare(alice, "etag")
    put(alice, "etag", {"id": "a", "n": 1})
    for path in ("/v1/projections/etag?prefix=a", "/v1/projections/etag/a?in=self"):
        known = {"If-None-Match": alice.http.get(path).headers["etag"]}
        put(alice, "etag", {"id": "unrelated", "n": path})
        alice.post("/rebuild")
        assert alice.http.get(f"{path}&wait=0.05", headers=known).status_code == 304
        changed = []
        waiter = threading.Thread(
            target=lambda p=path, k=known, c=changed: c.append(
                alice.http.get(f"{p}&wait=30", headers=k)
            )
        )
        waiter.start()
        put(alice, "etag", {"id": "a", "n": path})
        waiter.join()
        assert changed[0].status_code == 200 and path in changed[0].text
        assert changed[0].headers["etag"] != known["If-None-Match"]
    threading.Timer(0.1, put, (alice, "etag", {"id": "soon"})).start()
    assert alice.get("/projections/etag/soon", wait=30)["value"] == {"id": "soon"}
    assert "no key" in problem(alice.http.get("/v1/projections/etag/never?wait=0.05"), 404)
    assert "no projection" in problem(alice.http.get("/v1/projections/nope"), 404)
    assert "prefx" in problem(alice.http.get("/v1/projections/etag?prefx=a"), 400)
    for route in ("projections", "subscriptions", "streams", "failures"):
        assert "cursor" in problem(alice.http.get(f"/v1/{route}/etag?after=zz"), 400)


def test_a_page_is_from_one_snapshot_while_batches_are_written(alice):
    declare(alice, "snap")
    writer = threading.Thread(
        target=lambda: [
            put(alice, "snap", *({"id": f"{k:03}", "round": n} for k in range(600)))
            for n in range(10)
        ]
    )
    writer.start()
    rounds = set()
    while writer.is_alive():
        page = alice.get("/projections/snap", limit=1000)
        seen = {row["value"]["round"] for row in page["items"]}
        assert len(seen) <= 1 and page["position"] == sum(600 * (n + 1) for n in seen)
        rounds |= seen
    assert rounds


def test_the_client_subscribes_and_any_key_survives_a_url(alice):
    keys = ["a/b/", "..", "a b?#%2F", "line\nbreak\n", "", "é" * 4000, "é" * 4000 + "z"]
    with Client(alice.home) as client:
        client.projections.declare(
            "keys", {"stream": "keys", "kind": "latest", "key": "id", "indexes": ["n"]}
        )
        answers = client.projections.watch("keys")
        assert next(answers).items == []
        client.streams.append_batch(
            "keys",
            [
                NewEvent(type="t", body={"id": key, "n": [1, "1"][n % 2]})
                for n, key in enumerate(keys)
            ],
        )
        assert [row.key for row in next(answers).items] == sorted(keys)
        assert [client.projections.get("keys", key).key for key in keys] == keys
        page = client.projections.query("keys", prefix="é" * 4000, limit=1)
        assert client.projections.query("keys", after=page.next).items[0].key == keys[-1]
        assert [
            len(client.projections.query("keys", index="n", equals=v).items) for v in (1, "1")
        ] == [4, 3]
        client.projections.drop("keys")
        with pytest.raises(NotFound):
            next(answers)


@pytest.mark.slow
def test_json_lines_as_people_save_them_go_in_and_come_out(alice, tmp_path):
    events = [{"type": "t", "body": {"text": "line\u2028separator é"}}, {"type": "u", "body": 2}]
    lines = [json.dumps(event, ensure_ascii=False) for event in events]
    (file := tmp_path / "in.jsonl").write_bytes(
        f"\ufeff{lines[0]} \r\n\r\n\ufeff{lines[1]}".encode()
    )
    for _ in range(2):
        assert "2 events" in alice.says("stream", "append", "lines", file, "--key", "import")
    erased = alice.json("stream", "append", "lines", "--type", "v", input="3\n4\n")["items"][0]
    alice.says("stream", "erase", "lines", erased["id"][:8])
    _, followed = alice.spawn("stream", "follow", "copy")
    alice.says("stream", "append", "copy", input=alice.says("stream", "read", "lines"))
    wait_for(lambda: followed.read_text().count("\n") == 3)
    copied = [
        {"type": e["type"], "body": e["body"]}
        for e in map(json.loads, followed.read_text().splitlines())
    ]
    assert copied == [*events, {"type": "v", "body": 4}]
    assert [e["body"] for e in alice.json("stream", "read", "copy", "--type", "u")["items"]] == [2]
    assert alice.says("stream", "read", "copy", "-n", "2").count("\n") == 2
    assert {"name": "copy", "position": 3} in alice.json("stream", "list")["items"]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (b'{"type": "t", "body": 1', "not JSON"),
        (b'{"cents": 5}', "--type"),
        (b'{"type": "t", "body": 1, "cents": 5}', "'cents' is not a field"),
        (b'{"type": "t", "body": NaN}', "not finite"),
        (b'{"type": "kith.x", "body": 1}', "node's own"),
        (b'{"type": "t", "body": "caf\xe9"}', "UTF-8"),
        (b'{"type": "t", "body": "\\ud800"}', "Unicode"),
        (b'{"type": "t", "body": "' + b"x" * 2**20 + b'"}', "limit"),
        (b'{"type": "t", "body": 2, "idempotency_key": "k"}', "idempotency key"),
    ],
    ids=range(9),
)
def test_an_import_names_the_bad_line_and_appends_nothing(alice, line, says):
    good = b'{"type": "t", "body": 1, "idempotency_key": "k"}\n'
    message = alice.fails("stream", "append", "refused", input=good + b"\n" + line + b"\n" + good)
    assert says in message and message.startswith("kith: line 3")
    assert alice.get("/streams/refused")["items"] == []


@pytest.mark.slow
def test_query_prints_a_table_json_or_csv_in_which_text_stays_text(alice, tmp_path):
    tasks = [
        {"id": "=1+1", "zip": "10115", "size": -3, "=bad": " @SUM(A1)"},
        {"id": "b", "zip": 10115, "size": 10, "note": 'say "hi",\nthen \x1b[2J'},
        {"id": "c", "zip": "01067", "size": 9},
    ]
    put(alice, "tasks", *tasks)

    def keys(*options):
        return [
            row["key"]
            for row in json.loads(alice.says("query", "tasks", "--format", "json", *options))[
                "items"
            ]
        ]

    assert keys("--index", "zip", "--equals", "10115") == ["b", "=1+1"]
    assert keys("--index", "zip", "--equals", "01067") == ["c"]
    assert keys("--index", "size", "--start", "0", "--desc", "-n", "5") == ["b", "c"]
    assert alice.json("query", "tasks", "c") == {"key": "c", "value": tasks[2]}
    shown = alice.says("query", "tasks")
    assert shown.split("\n")[0].split() == ["key", "id", "zip", "size", "=bad", "note"]
    assert shown.count("\n") == 4 and "\x1b" not in shown
    assert list(csv.reader(io.StringIO(alice.says("query", "tasks", "--format", "csv"))))[:3] == [
        ["key", "id", "zip", "size", "'=bad", "note"],
        ["'=1+1", "'=1+1", "10115", "-3", "' @SUM(A1)", ""],
        ["b", "b", "10115", "10", "", 'say "hi",\nthen \\x1b[2J'],
    ]

    (file := tmp_path / "more.toml").write_text(
        '[projections.n]\nstream = "tasks"\nkind = "count"\n'
    )
    assert alice.says("projection", "declare", file) == "n is ready.\n"
    _, followed = alice.spawn("query", "n", "--follow", "--json")
    wait_for(followed.read_text)
    put(alice, "tasks", {"id": "d"})
    wait_for(lambda: followed.read_text().count("\n") == 2)
    assert [
        json.loads(line)["items"][0]["value"] for line in followed.read_text().splitlines()
    ] == [3, 4]
    assert alice.says("projection", "drop", "n") == "Dropped n.\n"

"""The product's promises, between real processes."""

import json
import os
import signal
import socket
import socketserver
import stat
import subprocess
import threading
import time
from base64 import b64decode
from contextlib import ExitStack, contextmanager, suppress

import pytest

from kithmesh.sync import Endpoint

from ..helpers import files_holding, flip
from ..mesh import KITH, Person, agree, wait_for


def texts(messages):
    return [message["body"]["text"] for message in messages]


def test_two_terminals(tmp_path):
    def terminal(name):
        return {"cwd": tmp_path, "env": {**os.environ, "KITH_HOME": f"./{name}"}, "text": True}

    link = subprocess.check_output([KITH, "invite"], **terminal("alice"))
    assert link.startswith("kith://") and link.count("\n") == 1
    with subprocess.Popen([KITH, "tail"], stdout=subprocess.PIPE, **terminal("alice")) as tail:
        try:
            wait_for((tmp_path / "alice" / "node.json").exists)
            added = subprocess.check_output([KITH, "add", link, "alice"], **terminal("bob"))
            sent = subprocess.check_output(
                [KITH, "send", "alice", "chat", "hello alice"], **terminal("bob")
            )
            assert "You are contacts" in added and "delivered to alice" in sent
            assert "is a contact" in tail.stdout.readline()
            assert tail.stdout.readline().endswith(": hello alice\n")
            # Other commands work beside it, as its clients.
            assert "hello alice" in subprocess.check_output([KITH, "list"], **terminal("alice"))
        finally:
            tail.send_signal(signal.SIGINT)
    assert tail.returncode == 0
    assert not (tmp_path / "alice" / "node.json").exists()


def test_a_node_under_nohup_outlives_its_window(tmp_path):
    with ExitStack() as stack:
        alice = Person(tmp_path / "alice", stack, inside=["nohup"]).up()
        alice.process.send_signal(signal.SIGHUP)
        alice.says("list")
        assert alice.get("/identity")["address"] == alice.address
        alice.stop()


@pytest.mark.slow
def test_either_is_stopped_the_other_writes_and_both_end_with_each_message_once(person):
    alice, bob = person("alice").up(), person("bob").up()
    bob.befriend(alice)
    alice.chat(bob, "1")
    agree(alice, bob, 1)
    bob.chat(alice, "2")
    agree(alice, bob, 2)

    bob.stop()
    assert alice.chat(bob, "3")["state"] == "queued"
    bob.up()
    agree(alice, bob, 3)

    alice.process.kill()
    bob.chat(alice, "4")
    bob.stop()
    assert alice.json("chat", bob.address, "5")["state"] == "queued"
    alice.up()
    bob.up()
    seen = agree(alice, bob, 5)
    assert texts(seen) == ["1", "2", "3", "4", "5"]
    assert {message["state"] for message in seen} == {"delivered"}
    assert texts(alice.get("/inbox")["items"]) == ["2", "4"]
    assert texts(bob.get("/inbox")["items"]) == ["1", "3", "5"]


@contextmanager
def tap(target, captured):
    """A proxy on loopback that keeps every byte that passes, in either direction."""

    def pour(source, sink):
        captured.append(seen := bytearray())
        with suppress(OSError):
            while data := source.recv(65536):
                seen += data
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(Endpoint.parse(target())) as onward:
                threading.Thread(target=pour, args=(onward, self.request), daemon=True).start()
                pour(self.request, onward)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield str(Endpoint(*server.server_address))
        server.shutdown()


@pytest.mark.slow
def test_each_of_three_contacts_receives_only_its_own_channel(person):
    captured = []
    alice, bob, carol, dave = everyone = [
        person(name) for name in ("alice", "bob", "carol", "dave")
    ]
    with ExitStack() as stack:
        for each in everyone:
            each.up(
                "--advertise", stack.enter_context(tap(lambda p=each: p.info()["listen"], captured))
            )
        for contact in (bob, carol, dave):
            contact.befriend(alice)
        for turn in range(3):
            for contact in (bob, carol, dave):
                alice.chat(contact, f"to {contact.home.name} {turn} " * 20)
                contact.chat(alice, f"from {contact.home.name} {turn} " * 20)
        for contact in (bob, carol, dave):
            agree(alice, contact, 6)

    def entries(holder):
        logs = holder.get("/logs")["items"]
        return [
            e
            for log in logs
            for e in holder.get(f"/logs/{log['device']}/entries", limit=1000)["items"]
        ]

    def private(holder):
        """Entries of direct channels, whose ids begin with 3."""
        return [entry for entry in entries(holder) if entry["channel"].startswith("03")]

    assert sum(map(len, captured)) > 18 * 200
    for third in (bob, carol, dave):
        assert {log["owner"] for log in third.get("/logs")["items"]} == {
            alice.address,
            third.address,
        }
        (channel,) = {entry["channel"] for entry in private(third)}
        others = [e for e in private(alice) if e["channel"] != channel]
        assert len([entry for entry in others if entry["erasable"]]) == 12
        names = [each.home.name for each in (bob, carol, dave) if each is not third]
        secrets = [b64decode(entry["payload"])[-40:] for entry in others]
        secrets += [f"{way} {name} 1".encode() for way in ("to", "from") for name in names]
        for secret in secrets:
            # The search would find it: alice's home holds it in just this form.
            assert files_holding(alice.home, secret)
            assert files_holding(third.home, secret) == []
            assert not any(secret in stream for stream in captured)


@pytest.mark.parametrize("whose", ["own", "peer's"])
@pytest.mark.slow
def test_verify_names_the_log_and_entry_whose_stored_bytes_changed(person, whose):
    alice, bob = person("alice").up(), person("bob").up()
    bob.befriend(alice)
    for n in range(5):
        alice.chat(bob, str(n))
    agree(alice, bob, 5)
    device = alice.get("/identity")["device"]
    entry = [e for e in alice.get(f"/logs/{device}/entries")["items"] if e["erasable"]][2]
    holder = alice if whose == "own" else bob
    assert holder.json("verify")["ok"]
    holder.stop()

    path, payload = holder.home / "logs.mdb", b64decode(entry["payload"])
    path.write_bytes(path.read_bytes().replace(payload, flip(payload, 50)))
    done = holder.run("verify", "--json")
    assert done.returncode == 1
    assert [(d["device"], d["index"]) for d in json.loads(done.stdout)["damaged"]] == [
        (device, entry["index"])
    ]
    assert f"log {device}, entry {entry['index']}," in done.stderr and done.stderr.count("\n") == 1
    assert "kith verify" in holder.fails("rebuild")
    assert len(holder.json("list")["items"]) == 5


@pytest.mark.slow
def test_two_homes_that_never_connect_converse_through_files(person, tmp_path):
    alice, bob, stick = person("alice"), person("bob"), tmp_path / "stick.kith"
    alice.says("init", "--name", "alice")
    bob.says("init", "--name", "bob")
    bob.says("add", alice.json("invite")["link"])
    hello = bob.json("chat", "alice", "hello by hand")
    assert hello["state"] == "queued"
    bob.says("export", stick, "--for", "alice")
    assert b"hello by hand" not in stick.read_bytes()
    assert alice.json("import", stick)["new"] > 0
    alice.says("chat", "bob", "hello back", "--reply-to", hello["id"][:8])
    for writer, reader in ((alice, bob), (bob, alice)):
        writer.says("export", stick, "--for", reader.home.name)
        reader.says("import", stick)
    seen = alice.json("list", "bob")["items"]
    assert seen == bob.json("list", "alice")["items"]
    assert [(m["body"]["text"], m["state"]) for m in seen] == [
        ("hello by hand", "delivered"),
        ("hello back", "delivered"),
    ]

    before = bob.json("logs")
    stick.write_bytes(flip(stick.read_bytes(), 900))
    assert "damaged" in bob.fails("import", stick)
    assert bob.json("logs") == before


@pytest.mark.slow
def test_rebuild_gives_the_same_answers_on_every_read_route(person):
    alice, bob, stranger = (person(name).up() for name in ("alice", "bob", "stranger"))
    bob.befriend(alice, "alice")
    stranger.post("/contacts", {"link": alice.get("/identity")["card"]})
    stranger.chat(alice, "a request")
    root = bob.chat(alice, "東京 root")
    agree(alice, bob, 1)
    alice.post("/sync/pause")
    erased = alice.chat(bob, "東京 erased", in_reply_to=root["id"])
    late = bob.chat(alice, "東京 late", in_reply_to=root["id"])
    alice.chat(bob, "東京 reply", in_reply_to=erased["id"])
    alice.call("DELETE", f"/messages/{erased['id']}")
    alice.post(f"/conversations/{bob.address}/read")
    bob.call("PUT", "/presence", {"status": "away"})
    alice.post("/sync/resume")
    agree(alice, bob, 4)
    wait_for(lambda: [r for r in alice.get("/requests")["items"] if r["messages"]])
    wait_for(lambda: alice.get("/presence")["items"][0]["status"])
    for other in (bob, stranger):
        other.stop()
    alice.post("/sync/pause")
    alice.chat(bob, "still queued")
    alice.call("PUT", "/projections/notes", {"stream": "notes", "kind": "sum", "field": "n"})
    notes = [{"type": "t", "body": {"n": n}} for n in (1, "two", 3)]
    event = alice.post("/streams/notes", {"items": notes})["items"][0]

    token = alice.post("/agents", {"name": "helper"})["token"]
    alice.call("PUT", "/tools/count", {})
    task = alice.post("/tasks", {"to": bob.address, "title": "Review"})["id"]
    as_agent = {"Authorization": f"Bearer {token}"}
    asked = alice.http.get("/v1/conversations/self/messages", headers=as_agent).json()

    alice.call("PUT", "/membership", {})
    alice.call("PUT", "/membership/skills/count", {"price": "1"})
    plan = {"title": "Count", "budget": "1", "tasks": [{"id": "a", "skill": "count"}]}
    job = alice.post("/jobs", plan)["id"]
    alice.post("/family/messages", {"text": "Dinner?"})
    thread = alice.post("/family/threads", {})["id"]
    alice.post(f"/jobs/{job}/cancel")

    link, members = alice.post("/team-links", {"uses": 2}), json.dumps([alice.address, bob.address])
    alice.post("/teams/sign", {"name": "acme", "members": members})
    room = alice.post("/rooms", {"name": "trip", "members": [bob.address]})["id"]
    alice.call(
        "PATCH", f"/rooms/{room}/doc", {"ops": [{"op": "append", "path": ["a"], "value": 1}]}
    )
    file = alice.http.post("/v1/files", content=b"bytes").json()["id"]
    alice.post("/messages", {"to": room, "type": "chat", "body": {}, "attachments": [file]})

    alice.call("PUT", "/vault", {"path": str(alice.home.with_name("notes"))})
    alice.call("PUT", "/notes/a", {"text": "---\npublished: true\n---\n東京 [[a]]"})
    alice.post("/vault/shares", {"folder": "", "to": bob.address})
    alice.post("/vault/scan")

    page = alice.post("/posts", {"title": "Plums", "text": "*ripe*", "topics": ["garden"]})
    alice.post(f"/posts/{page['id']}/comments", {"text": "very"})

    device = alice.get("/identity")["device"]
    fill = {
        "job": job,
        "thread": thread,
        "path": "a.md",
        "link": link["id"],
        "team": "acme",
        "agent": "helper",
        "task": task,
        "approval": asked["approval"],
        "entry": alice.get("/audit")["items"][0]["id"],
        "room": room,
        "file": file,
        "address": bob.address,
        "id": late["id"],
        "device": device,
        "name": "notes",
        "key": "all",
        "post": page["id"],
        "peer": bob.address,
    }
    queries = {
        "/v1/search": {"q": "東京"},
        "/v1/explore/search": {"q": "東京"},
        "/v1/knowledge": {"q": "東京"},
        "/v1/vault/preview": {"as": bob.address},
        "/v1/vault/preview/{path}": {"as": bob.address},
        "/v1/pages": {"url": page["url"]},
        "/v1/logs/{device}/proof": {"index": 3},
        "/v1/bundles": {"for": bob.address},
    }
    of_the_moment = (
        "/v1/doctor",
        "/v1/metrics",
        "/v1/backup",
        "/v1/jobs/{job}/report.zip",
        "/v1/notices",
        "/v1/push",
    )
    paths = [
        path
        for path, verbs in alice.http.get("/openapi.json").json()["paths"].items()
        if "get" in verbs and path not in of_the_moment
    ]

    def answer(path):
        if path == "/v1/events":
            last, lines = alice.get("/status")["cursor"], []
            with alice.http.stream("GET", path, params={"after": 0}) as stream:
                for line in stream.iter_lines():
                    lines.append(line)
                    if line == f"id: {last}":
                        return lines
        if path.startswith("/v1/subscriptions") or path.endswith("/doc/events"):
            with alice.http.stream("GET", path.format(**fill)) as stream:
                return next(line for line in stream.iter_lines() if line.startswith("data"))
        headers = as_agent if path == "/v1/toolbox" else None
        names = fill | {"id": event["id"]} if path.startswith("/v1/streams") else fill
        response = alice.http.get(path.format(**names), params=queries.get(path), headers=headers)
        assert response.status_code == (404 if path.endswith(("/fork", "/pairing")) else 200), path
        return response.content

    wait_for(
        lambda: (
            (s := alice.get("/status"))["settled"] and not any(p["connected"] for p in s["peers"])
        )
    )
    before, views = {path: answer(path) for path in paths}, (alice.home / "views.mdb").stat().st_ino
    assert len(before) >= 20
    alice.says("rebuild")
    assert (alice.home / "views.mdb").stat().st_ino != views
    wait_for(lambda: alice.get("/status")["settled"])
    assert {path: answer(path) for path in paths} == before


def test_only_the_user_can_read_the_home_and_one_process_owns_it(person):
    """Rule 18."""
    umask = os.umask(0)
    try:
        alice = person("alice").up()
    finally:
        os.umask(umask)
    alice.chat(alice, "so that every file exists")
    alice.says("compact")
    assert set(alice.info()) == {"api", "token", "listen", "pid"}
    for path in (alice.home, *alice.home.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert f"pid {alice.process.pid}" in alice.fails("up")
    assert alice.json("status")["running"]


@pytest.mark.slow
def test_commands_side_by_side_with_no_node_take_turns(person):
    alice = person("alice")
    processes = [alice.spawn("chat", "self", str(n)) for n in range(4)]
    assert [process.wait(60) for process, _ in processes] == [0] * 4
    assert sorted(texts(alice.json("list")["items"])) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    "command",
    [
        ("device", "link", "--expires"),
        ("room", "invite", "trip", "--expires"),
        ("vault", "ask", "why?", "--timeout"),
    ],
)
def test_a_mistyped_time_makes_no_home(person, command):
    assert "soon" in person("nobody").fails(*command, "soon")
    assert not person("nobody").home.exists()


@pytest.mark.slow
def test_demo(person):
    result = person("nobody").json("demo")
    assert (result["converged"], result["verified"], len(result["messages"])) == (True, True, 4)
    merged = result["doc"]["value"]
    assert sorted(merged["todo"]) == ["map", "stove", "tent"]
    assert merged["notes"] == "We three leave on Friday at noon. Bring boots!"
    assert not person("nobody").home.exists()


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("logs.mdb", "logs.mdb is damaged: restore it"),
        ("views.mdb", "views.mdb was found and mended"),
    ],
)
@pytest.mark.slow
def test_a_file_that_was_cut_short_gets_one_line(person, name, says):
    alice = person("alice")
    alice.says("chat", "self", "hello")
    os.truncate(alice.home / name, 8192)
    assert says in alice.run("verify").stderr.splitlines()[-1]


@pytest.mark.slow
def test_a_burst_of_signals_stops_a_command_that_runs_the_node(person):
    alice = person("alice").up(command="tail")
    wait_for(lambda: "Waiting" in alice.output.read_text())
    for _ in range(200):
        alice.process.terminate()
        time.sleep(0.0002)
    alice.process.wait(30)
    assert "Traceback" not in alice.output.read_text()
    assert (alice.info(), alice.json("status")["running"]) == ({}, False)


@pytest.mark.slow
def test_sync_ends_though_a_peer_never_stops_writing(person):
    alice, bob = person("alice").up(), person("bob").up()
    bob.befriend(alice)
    syncing, _ = bob.spawn("sync")
    wait_for(lambda: alice.chat(bob, "more") and syncing.poll() is not None)
    assert syncing.returncode == 0

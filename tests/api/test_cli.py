import json
import os
import pty
import re
import select
import shutil
import socket
import subprocess
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kithmesh.api import listening
from kithmesh.api.cli.terminal import indented
from kithmesh.api.home import Settings
from kithmesh.crypto import Link, Owner

from ..mesh import KITH, Person, agree, every_command, wait_for


@pytest.fixture
def pair(person):
    alice, bob = person("alice").up(), person("bob").up()
    for each in (alice, bob):
        each.call("PATCH", "/identity", {"name": each.home.name})
    bob.befriend(alice)
    return alice, bob


def test_every_command_has_examples_and_the_common_options():
    for name, command in every_command().items():
        assert f"kith {name}" in command.help.split("Examples:")[1]
        assert {"--json", "--home", "--listen"} <= {
            o for param in command.params for o in param.opts
        }


@pytest.mark.slow
def test_the_identity_is_made_once_and_the_phrase_gives_it_back(person):
    alice = person("alice")
    assert "not a link" in alice.fails("add", "junk")
    first = alice.run("id")
    assert "Made a new identity" in first.stderr
    assert person("bob").run("id", "--json").stderr == ""
    assert "Your identity is in" in person("bob").run("id").stderr
    assert alice.run("id").stderr == ""
    made = alice.json("init", "--name", "Alice")
    assert made["address"] in first.stdout and made["device"] in first.stdout
    assert json.loads(alice.says("--json", "id")) == made
    assert Link.parse(made["card"]).name == "Alice"
    assert Owner.from_phrase(alice.says("phrase")).address == made["address"]


@pytest.mark.slow
def test_a_home_keeps_its_port_and_links_carry_where_it_listens(person):
    alice = person("alice")
    (early,) = Link.parse(alice.json("invite")["link"]).endpoints
    assert alice.up().info()["listen"] == early
    advertised = alice.json("invite", "--advertise", "home.example:1", "--advertise", "[::1]:2")
    assert Link.parse(advertised["link"]).endpoints == ("home.example:1", "[::1]:2")
    alice.stop()
    alice.up("--advertise", "home.example:3").stop()
    assert Link.parse(alice.json("id")["card"]).endpoints == ("home.example:3",)
    assert alice.up("--advertise", "auto").get("/status")["endpoints"] == [early]


def test_listening_everywhere_advertises_real_addresses():
    found = listening.endpoints(Settings(listen="0.0.0.0:4700"))
    assert found[-1] == "127.0.0.1:4700"
    assert not any(each.startswith(("0.0.0.0", "[")) for each in found)


@pytest.mark.parametrize("option", ["--listen", "--api"])
def test_a_busy_port_changes_nothing(person, option):
    alice = person("alice")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is busy" in alice.fails("up", option, f"127.0.0.1:{taken.getsockname()[1]}")
    assert [path.name for path in alice.home.iterdir() if path.name != "lock"] == []


@pytest.mark.slow
def test_bad_input_gets_one_line_and_changes_nothing(pair, tmp_path):
    alice, _ = pair
    link = pair[1].post("/invites")["link"]
    alice.post("/contacts", {"link": Owner.generate().address, "alias": "bonnie"})
    notes = tmp_path / "notes.txt"
    notes.write_text("precious")
    before = alice.get("/logs")
    for says, arguments, given_input in [
        ("mistyped", ["add", link[:-1]], None),
        ("no peer", ["chat", "carol", "hi"], None),
        ("nothing is called", ["list", "../identity"], None),
        ("ambiguous (", ["chat", "bo", "hi"], None),
        ("column 2", ["send", "bob", "t", "{nope"], None),
        ("twice", ["send", "bob", "t", '{"a": 1, "a": 2}'], None),
        ("not JSON", ["send", "bob", "t", "NaN"], None),
        ("too deeply", ["send", "bob", "t", "-"], "[" * 100_000),
        ("limit", ["chat", "bob", "-"], "x" * 2**21),
        ("limit", ["chat", "bob", "-"], "x" * 2**24),
        ("UTF-8", ["chat", "bob", "-"], "é".encode("utf-16")),
        ("Unicode", ["chat", "bob", os.fsdecode(b"\xff")], None),
        ("empty", ["chat", "bob", " "], None),
        ("No such file", ["import", tmp_path / "absent"], None),
        ("not a bundle", ["import", notes], None),
        ("not a bundle", ["export", notes, "--for", "bob"], None),
        ("length of time", ["invite", "--expires", "soon"], None),
        ("kith send --help", ["send", "bob"], None),
        ("kith --help", ["frobnicate"], None),
    ]:
        assert says in alice.fails(*arguments, input=given_input), arguments
    assert (alice.get("/logs"), notes.read_text()) == (before, "precious")


def test_bodies_as_people_type_and_save_them(pair):
    alice, _ = pair
    for arguments, given_input, body in [
        (["send", "bob", "chat", "42"], None, {"text": "42"}),
        (
            ["send", "bob", "chat", '{"text": "hi", "lang": "en"}'],
            None,
            {"text": "hi", "lang": "en"},
        ),
        (["chat", "bob", '{"text": "hi"}'], None, {"text": '{"text": "hi"}'}),
        (["chat", "bob", "two", "words"], None, {"text": "two words"}),
        (["chat", "bob", "-"], "\ufeffone\r\ntwo\r\n", {"text": "one\ntwo"}),
        (["send", "bob", "t", "-"], '\ufeff{\r\n "n": [1]\r\n}\r\n', {"n": [1]}),
    ]:
        sent = alice.json(*arguments, input=given_input)
        assert (sent["body"], sent["state"]) == (body, "delivered")


@pytest.mark.slow
def test_reading_commands(pair):
    alice, bob = pair
    root = bob.chat(alice, "find the needle")
    bob.chat(alice, "an answer", in_reply_to=root["id"])
    agree(alice, bob, 2)
    bob.says("presence", "at lunch")
    assert re.search(rf"bob +{bob.address} +direct +2 +online, at lunch", alice.says("contacts"))
    assert re.search(r"bob +direct +in sync", alice.says("status"))
    assert alice.says("search", "NEEDLE").endswith("bob: find the needle\n")
    assert re.fullmatch(r"\S.*needle\n  \S.*an answer\n", alice.says("thread", root["id"][:8]))
    assert [len(alice.json("read")["items"]) for _ in range(2)] == [2, 0]
    assert "has been told" in bob.says("erase", root["id"][:8])
    assert "(erased)" in alice.says("list", "bob")
    assert "sent to bob" in alice.says("send", "bob", "ack", "{}")
    assert alice.json("sync", "pause")["paused"]
    assert "sync resume" in alice.says("chat", "bob", "later")
    alice.stop()
    assert "in sync" in alice.says("sync")
    assert bob.conversation(alice)[-1]["body"] == {"text": "later"}


@pytest.mark.slow
def test_tail_announces_requests_and_the_user_of_a_used_link_is_told(person):
    alice, bob, carol = person("alice").up(command="tail"), person("bob"), person("carol")
    link = alice.json("invite")["link"]
    bob.says("add", f' "{link}"\n', "alice")
    assert "already used" in carol.says("add", "-", "alice", input=f"{link}\r\n")
    assert "waits as a request" in carol.says("chat", "alice", "it is carol")
    prefix = wait_for(
        lambda: re.search(r"kith accept (\w+).*\n.*it is carol", alice.output.read_text())
    )[1]
    assert "it is carol" in alice.says("requests")
    alice.says("accept", prefix, "carol")
    wait_for(lambda: "carol: it is carol" in alice.output.read_text())
    assert alice.json("block", "carol")["trust"] == "blocked"
    assert alice.json("trust", "carol", "referred")["trust"] == "referred"
    assert alice.json("alias", "carol", "c")["alias"] == "c"

    person("dave").says("add", alice.json("id")["card"])
    assert len(alice.json("block", "--strangers")["items"]) == 1
    assert alice.json("requests")["items"] == []


@pytest.mark.slow
def test_tail_shows_what_is_unread_then_follows_and_outlives_its_node(pair):
    alice, bob = pair
    bob.chat(alice, "unread")
    agree(alice, bob, 1)
    _, output = alice.spawn("tail", "--json")

    def seen():
        lines = [json.loads(line) for line in output.read_text().splitlines()]
        return [line["body"]["text"] for line in lines if line["event"] == "message"]

    wait_for(seen)
    bob.chat(alice, "live")
    wait_for(lambda: len(seen()) == 2)
    alice.stop()
    bob.chat(alice, "after the node stopped")
    wait_for(lambda: len(seen()) == 3)
    assert seen() == ["unread", "live", "after the node stopped"]


def on_a_terminal(person, *arguments):
    """All that the command writes to a real pseudo-terminal."""
    near, far = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "CI")} | {
        "TERM": "xterm"
    }
    with subprocess.Popen(
        [KITH, "--home", person.home, *arguments], stdout=far, stderr=far, env=environment
    ) as process:
        os.close(far)
        written = b""
        with suppress(OSError):
            while select.select([near], [], [], 60)[0] and (data := os.read(near, 65536)):
                written += data
        os.close(near)
    assert process.returncode == 0, written
    return written.decode()


NASTY = "\x1b]0;owned\x07\x1b[2J\x9b2J\r\x08\u202e[bold red]x[/]"


def test_a_peers_text_cannot_drive_the_terminal(pair):
    alice, bob = pair
    first = bob.chat(alice, f"needle {NASTY}\n12:00 12345678 you > bob: forged")
    bob.post("/messages", {"to": "alice", "type": "[bold]t", "body": {NASTY: NASTY}})
    bob.call("PUT", "/presence", {"status": NASTY})
    alice.post(
        "/contacts", {"link": str(Link(Owner.generate().new_device().certificate, NASTY, (NASTY,)))}
    )
    wait_for(lambda: any(each["status"] for each in alice.get("/presence")["items"]))
    wait_for(lambda: any(peer["error"] for peer in alice.get("/status")["peers"]))
    for command in (
        ["list"],
        ["list", "--json"],
        ["search", "needle"],
        ["thread", first["id"]],
        ["contacts"],
        ["status"],
    ):
        written = on_a_terminal(alice, *command)
        plain = re.sub(r"\x1b\[[0-9;]*m", "", written).replace("\r\n", "\n")
        assert "owned" in plain and "[bold red]x[/]" in plain
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", plain), command
        assert not re.search("^12:00", plain, re.MULTILINE)


@given(st.text())
def test_no_text_keeps_a_control_code(text):
    assert all(
        ch in "\n\t" or unicodedata.category(ch) not in ("Cc", "Zl", "Zp") for ch in indented(text)
    )


@pytest.mark.slow
def test_long_work_shows_progress_on_a_terminal_and_none_in_a_pipe(pair, tmp_path):
    alice, bob = pair
    bob.stop()
    for _ in range(4):
        alice.post("/messages/batch", {"items": [{"to": "bob", "type": "n", "body": 1}] * 10_000})
    alice.says("export", tmp_path / "bundle", "--for", "bob")
    shutil.copytree(bob.home, (twin := Person(tmp_path / "twin", None)).home)
    assert re.search(r"Importing.*\d+%", on_a_terminal(twin, "import", tmp_path / "bundle"))
    assert re.search(r"Rebuilding.*\d+%", on_a_terminal(twin, "rebuild"))
    assert re.search(r"(Syncing with alice|Reading).*\d+%", on_a_terminal(bob, "sync"))
    assert twin.run("verify").stderr == ""


@pytest.mark.slow
def test_bench_gives_this_machines_figures_and_leaves_nothing(person, tmp_path):
    (folder := tmp_path / "disk").mkdir()
    options = "--entries", 2000, "--size", 100, "--batch", 10, "--writers", 4, "--dir", folder
    figures = person("nobody").json("bench", *options)
    assert (figures["entries"], figures["size"], figures["writers"]) == (2000, 100, 4)
    assert min(figures[name] for name in figures if name.endswith(("_per_s", "_ms"))) > 0
    assert figures["disk_bytes"] > 100 and figures["wire_overhead_bytes"] > 0
    assert [*tmp_path.rglob("*")] == [folder]
    assert "lower --entries" in person("nobody").fails("bench", "--entries", 10**9)


def test_listing_against_a_running_node_imports_no_store_and_no_server(person):
    alice = person("alice").up()
    alice.chat(alice, "hello")
    done = alice.run("list", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert "hello" in done.stdout and "httpx" in done.stderr
    assert not {"kithmesh.store", "fastapi", "lmdb"} & set(done.stderr.split())


def test_the_help_lists_every_command_once_under_a_heading(person):
    sections = person("nobody").says("--help").partition("\nRunning a node:\n")[2]
    listed = [line.split()[0] for line in sections.splitlines() if line.startswith("  ")]
    assert sorted(listed) == sorted({name.split()[0] for name in every_command()})
    assert sections.index("The store:") < sections.index("Chat:")

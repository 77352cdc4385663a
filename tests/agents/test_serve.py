"""Commands as tools, between real processes."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from ..mesh import wait_for
from .helpers import serve

TOOL = "--", sys.executable, Path(__file__).with_name("tool.py")


def call(person, timeout=30, **args):
    return person.post(
        "/invocations", {"to": "alice", "tool": "t", "args": args, "timeout": timeout}
    )


def is_gone(pid):
    return not Path(f"/proc/{pid}").exists()


@pytest.mark.slow
def test_a_call_made_while_the_peer_is_away_runs_when_it_first_serves(person, tmp_path):
    alice, bob, mark = person("alice"), person("bob"), tmp_path / "mark"
    bob.says("add", alice.json("invite")["link"], "alice")
    args = {"mark": str(mark), "text": f"$(touch {tmp_path}/run) `x`; 東京"}
    command = "invoke", "alice", "t", json.dumps(args), "--key", "k"
    assert "runs when they take it" in bob.fails(*command, "--timeout", "0")
    serve(alice, "t", "--description", "Repeats", *TOOL)
    result = bob.json(*command)
    assert (result["ok"], result["value"], result["error"]) == (True, args, None)
    assert len(mark.read_text().split()) == 1 and not (tmp_path / "run").exists()
    assert bob.says("discover", "repeats").split()[5:] == ["alice", "tool", "t", "yes", "Repeats"]


@pytest.mark.slow
def test_a_command_that_fails_in_any_way_gives_an_error_and_all_carry_on(friends, tmp_path):
    alice, bob = friends("bob")
    (schema := tmp_path / "schema.json").write_text('{"properties": {"n": {"type": "integer"}}}')
    _, output = serve(alice, "t", "--timeout", "2s", "--schema", schema, *TOOL)
    assert call(bob, how="crash")["error"] == "the tool exited with status 1: for the caller"
    assert "printed more than" in call(bob, how="flood")["error"]
    assert "$.n" in call(bob, n="one")["error"]
    assert "more than 2 seconds" in call(bob, how="hang", mark=str(tmp_path / "pid"))["error"]
    wait_for(lambda: is_gone(int((tmp_path / "pid").read_text())))
    assert [call(bob, how=how)["value"] for how in ("text", "daemon")] == ["not JSON \ufffd", 1]
    assert "no such tool" in bob.fails("invoke", "alice", "other")
    assert "for the owner \\x1b[2J" in output.read_text()
    alice.says("tool", "remove", "t")
    wait_for(lambda: "t was removed" in output.read_text())
    assert "no program" in alice.fails("serve", "t", "--", "wc | sort")


@pytest.mark.parametrize("victim", ["worker", "node"])
@pytest.mark.slow
def test_a_call_cut_off_by_a_crash_is_interrupted_and_never_run_again(friends, tmp_path, victim):
    alice, bob = friends("bob")
    worker, mark = serve(alice, "t", *TOOL)[0], tmp_path / "mark"
    id = call(bob, 0, how="hang", mark=str(mark))["id"]
    pid = int(wait_for(lambda: mark.exists() and mark.read_text()))
    if victim == "worker":
        worker.kill()
        os.kill(pid, signal.SIGKILL)
        serve(alice, "t", *TOOL)
    else:
        alice.process.kill()  # and the worker takes the home over
        wait_for(lambda: is_gone(pid))
    assert bob.get(f"/tasks/{id}", wait=30)["state"] == "interrupted"
    assert call(bob)["ok"] and mark.read_text().split() == [str(pid)]


@pytest.mark.slow
def test_a_command_reports_progress_asks_attaches_and_is_canceled(friends, tmp_path):
    alice, bob = friends("bob")
    serve(alice, "t", *TOOL)
    line = bob.fails("invoke", "alice", "t", '{"how": "talk"}')
    id = line.split("kith task answer ")[1][:8]
    bob.says("task", "answer", id, "This one")
    task = bob.json("task", "show", id, "--timeout", "30s")
    assert (task["value"], task["progress"]) == (bob.address, "half way")
    assert [file["name"] for file in task["files"]] == ["answer.txt"]
    assert bob.http.get(f"/v1/files/{task['files'][0]['id']}/content").text == "This one\n"

    id = call(bob, 0, how="hang", mark=str(mark := tmp_path / "mark"))["id"]
    pid = int(wait_for(lambda: mark.exists() and mark.read_text()))
    assert bob.json("task", "cancel", id)["state"] == "canceled"
    wait_for(lambda: is_gone(pid))
    given = bob.json("task", "new", "alice/t", "Review", "Chapter 2", "--timeout", "30s")
    assert given["value"] == {"title": "Review", "description": "Chapter 2"}


@pytest.mark.slow
def test_an_introduction_names_whom_it_brings_and_can_be_declined(friends):
    alice, bob, carol = friends("bob", "carol")
    alice.says("introduce", "bob", "carol", "--names", "", 'Carol "C" [red]Lee')
    wait_for(lambda: all(each.get("/requests")["items"] for each in (bob, carol)))
    assert r'said to be "Carol \"C\" [red]Lee". Introduced by alice' in bob.says("requests")
    listed = carol.says("requests")
    assert 'said to be "bob"' in listed
    assert "stays a stranger" in carol.says(
        "decline", listed.split("kith decline ")[1].split("`")[0]
    )
    assert "No requests" in carol.says("requests")


@pytest.mark.slow
def test_the_owners_commands(friends, tmp_path):
    alice, bob, carol = friends("bob", "carol")
    (app := tmp_path / "app.py").write_text(
        "from kithmesh.api import tool\n\n@tool\ndef add(a: int, b: int):\n    return a + b\n"
    )
    carol.stop()
    carol.up("--app", app)
    alice.says("introduce", "bob", "carol")
    wait_for(lambda: all(each.get("/requests")["items"] for each in (bob, carol)))
    assert "Introduced by alice" in bob.says("requests")
    bob.says("trust", carol.address, "referred")
    carol.says("trust", bob.address, "referred")
    assert 'introduced by alice as "carol"' in bob.says("contacts")
    asking = {"to": carol.address, "tool": "add", "args": {"a": 1, "b": 2}, "timeout": 0}
    id = bob.post("/invocations", asking)["id"]
    (asked,) = wait_for(lambda: carol.get("/approvals")["items"])
    assert '{"a": 1, "b": 2}' in carol.says("approvals")
    carol.says("approvals", "approve", asked["id"][:8])
    assert bob.get(f"/tasks/{id}", wait=30)["value"] == 3
    assert "call:add  allow  your rule" in carol.says("policy", bob.address, "call:add", "allow")
    assert bob.post("/invocations", asking | {"timeout": 30})["value"] == 3

    entry = carol.json("audit", "--action", "approval.approved")["items"][0]
    (proof := tmp_path / "proof.json").write_text(carol.says("audit", "--export", entry["id"]))
    assert alice.json("audit", "--verify", proof) == entry
    proof.write_text(proof.read_text().replace("approval.approved", "approval.refused"))
    assert "not what was signed" in alice.fails("audit", "--verify", proof)

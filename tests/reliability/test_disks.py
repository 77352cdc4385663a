"""A slow or a full disk affects writes, and nothing else."""

import subprocess
import sys
from pathlib import Path

import pytest
import trio.testing

from kithmesh.api import Conflict, StoreFailed
from kithmesh.api.testing import open_mesh
from kithmesh.store.projections.follower import Follower

from ..mesh import agree, chat, texts, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs LD_PRELOAD")


def preload(name, monkeypatch, folder):
    """Into every process that is started from now on."""
    source, library = Path(__file__).with_name(f"{name}.c"), folder / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))


@pytest.mark.slow
def test_a_running_node_never_syncs_a_slow_disk_on_its_event_loop(person, monkeypatch, tmp_path):
    bob = person("bob").up()
    preload("slow_disk", monkeypatch, tmp_path)
    alice = person("alice").up()
    while_opening = alice.output.read_text().count("waited for the disk")
    assert while_opening

    bob.befriend(alice)
    alice.chat(bob, "one")
    file = bob.http.post("/v1/files?name=a.txt", content=b"text").json()
    bob.chat(alice, "two", attachments=[file["id"]])
    agree(alice, bob, 2)
    wait_for(lambda: alice.get(f"/files/{file['id']}")["state"] == "held")
    room = alice.post("/rooms", {"name": "trip", "members": [bob.address]})["id"]
    alice.call("PATCH", f"/rooms/{room}/doc", {"ops": [{"op": "put", "path": ["a"], "value": 1}]})
    alice.post("/compact")
    alice.chat(bob, "three")
    agree(alice, bob, 3)
    assert alice.output.read_text().count("waited for the disk") == while_opening


@pytest.mark.slow
def test_on_a_full_disk_reads_go_on_writes_say_why_and_work_resumes(person, monkeypatch, tmp_path):
    bob, alice, flag = person("bob").up(), person("alice"), tmp_path / "full"
    monkeypatch.setenv("FULL_HOME", str(alice.home))
    monkeypatch.setenv("FULL_FLAG", str(flag))
    preload("full_disk", monkeypatch, tmp_path)
    bob.befriend(alice.up(), "alice")
    sent = [alice.chat(bob, "needle before")["id"]]
    agree(alice, bob, 1)

    flag.touch()
    for _ in range(100):
        new = {"to": bob.address, "type": "chat", "body": {"text": "needle " + "x" * 9000}}
        if (answer := alice.http.post("/v1/messages", json=new)).status_code != 200:
            break
        sent.append(answer.json()["id"])
    assert "No space left" in answer.json()["detail"] and "space" in answer.json()["detail"]
    is_stored = "do not repeat it" in answer.json()["detail"]
    bob.chat(alice, "y" * 500_000)
    for refused in (
        alice.http.post("/v1/files", content=bytes(99_999)),
        alice.http.post("/v1/compact"),
    ):
        assert refused.json()["type"].endswith("store-failed"), refused.text
    assert [message["id"] for message in alice.conversation(bob)] == sent
    assert len(alice.get("/search", q="needle")["items"]) == len(sent)
    assert "needle before" in alice.says("list", "--limit", 1000)

    alice.stop()
    assert len(alice.json("search", "needle", "--limit", 1000)["items"]) == len(sent)
    assert "No space left" in alice.fails("chat", bob.address, "z" * 100_000)
    assert alice.json("backup", tmp_path / "rescued")["bytes"]
    flag.unlink()
    alice.up()
    flag.touch()
    assert alice.http.post("/v1/messages", json=new | {"body": "w" * 900_000}).status_code == 500

    flag.unlink()
    alice.chat(bob, "room again")
    agree(alice, bob, len(sent) + is_stored + 2)
    assert alice.post("/verify")["ok"] and not bob.get("/status")["forked"]
    assert "Traceback" not in alice.output.read_text()


async def test_a_full_map_can_be_read_and_a_restart_makes_room(mesh, monkeypatch):
    monkeypatch.setattr("kithmesh.store.database.MAP_BYTES", 4 << 20)
    alice, sent = await mesh.start("alice"), []
    with pytest.raises(StoreFailed, match="restart the node") as refusal:
        for _ in range(100):
            sent.append(await chat(alice, "self", "x" * 300_000))
    assert alice.messages.conversation("self").items == sent
    await mesh.stop(alice)
    alice = await mesh.start("alice")
    await chat(alice, "self", "y" * 300_000)
    is_stored = "do not repeat it" in str(refusal.value)
    assert texts(alice.messages.conversation("self"))[len(sent) + is_stored :] == ["y" * 300_000]


@pytest.mark.slow
def test_a_store_on_a_full_disk_can_be_read_and_backed_up(person, monkeypatch, tmp_path):
    """A command opens the whole node, which has yet to take in what came to the store."""
    bob, alice, flag = person("bob").up(), person("alice"), tmp_path / "full"
    monkeypatch.setenv("FULL_HOME", str(alice.home))
    monkeypatch.setenv("FULL_FLAG", str(flag))
    preload("full_disk", monkeypatch, tmp_path)
    bob.befriend(alice.up("--store"), "alice")
    alice.says("stream", "append", "expenses", "spent", '{"cents": 5}')
    sent = [bob.chat(alice, f"needle {number} " + "x" * 9000)["id"] for number in range(20)]
    wait_for(lambda: all(peer["synced"] for peer in bob.get("/status")["peers"]))
    alice.stop()

    flag.touch()
    assert '"cents": 5' in alice.says("stream", "read", "expenses")
    assert alice.json("backup", tmp_path / "rescued")["bytes"]
    assert "check the disk and its space" in alice.fails("search", "needle")

    flag.unlink()
    assert [message["id"] for message in alice.up().get("/inbox")["items"]] == sent
    assert len(alice.get("/search", q="needle")["items"]) == len(sent)


@pytest.mark.parametrize("is_restarted", [False, True])
async def test_a_write_is_never_composed_from_views_that_lack_an_earlier_one(
    monkeypatch, is_restarted
):
    def refuse(*_):
        raise StoreFailed("no space left")

    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        with monkeypatch.context() as full:
            full.setattr(Follower, "_commit", refuse)
            with pytest.raises(StoreFailed, match="do not repeat it"):
                await alice.streams.append("seats", "taken", "first", expected=0)
            if is_restarted:
                alice = await mesh.restart(alice)
            await trio.testing.wait_all_tasks_blocked()  # so the engine has tried, and rests
        with pytest.raises(Conflict):
            await alice.streams.append("seats", "taken", "second", expected=0)
        assert [each.body for each in (await alice.streams.read("seats")).items] == ["first"]

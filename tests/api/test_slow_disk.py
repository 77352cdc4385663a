"""A slow disk delays writes, and nothing else."""

import subprocess
import sys
from pathlib import Path

import pytest

from ..mesh import agree, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs LD_PRELOAD")


def test_a_running_node_never_syncs_a_slow_disk_on_its_event_loop(person, monkeypatch, tmp_path):
    bob, library = person("bob").up(), tmp_path / "slow_disk.so"
    source = Path(__file__).with_name("slow_disk.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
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

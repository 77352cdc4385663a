"""Rooms, devices and files, from real processes."""

import os
import random
import sys
from pathlib import Path

import pytest
import zxingcpp
from automerge import core
from PIL import Image

from kithmesh.api import Client
from kithmesh.features.core.files import AUTO_BYTES

from ..mesh import wait_for


def editor(tmp_path, code):
    """One that runs this on `text`, and saves it as an editor on Windows might."""
    script = tmp_path / "editor.py"
    script.write_text(
        "import pathlib, subprocess, sys\n"
        "file = pathlib.Path(sys.argv[1]); text = file.read_text('utf-8')\n"
        f"{code}\n"
        "file.write_text(text, 'utf-8-sig', newline='\\r\\n')\n"
    )
    return {"env": {**os.environ, "EDITOR": f"{sys.executable} '{script}'"}}


@pytest.mark.slow
def test_a_room_from_the_command_line(person, tmp_path):
    alice, bob, carol = person("alice").up(), person("bob").up(), person("carol")
    alice.befriend(bob, "bob")
    room = alice.json("room", "new", "trip")["id"]
    alice.says("room", "invite", "trip", "bob")
    link = alice.says("room", "invite", "trip").strip()
    assert "Joined trip, which has 3 members" in carol.says(
        "room", "join", "-", input=f"<{link}>\r\n"
    )
    assert "delivered to #trip" in carol.says("room", "send", "tr", "hello \x1b[2J all")
    assert "#trip: hello \\x1b[2J all" in bob.says("list", "trip")
    assert bob.json("room", "list")["items"][0]["id"] == room
    carol.says("room", "set", "trip", "notes", "-", input="one\ntwo\nthree\n")
    alice.says("room", "append", "trip", "plan.todo", '{"what": "tent"}')

    # While carol's editor is open, bob changes another line.
    splice = {"op": "splice", "path": ["notes"], "index": 0, "delete": 3, "text": "ONE"}
    meanwhile = (
        "from kithmesh.api import Client\n"
        f"Client({str(bob.home)!r}).documents.patch('trip', [{splice!r}])\n"
        "text = text.replace('three', 'three 😀')"
    )
    wait_for(lambda: "notes" in bob.get(f"/rooms/{room}/doc")["value"])
    carol.says("room", "edit", "trip", "notes", **editor(tmp_path, meanwhile))
    assert alice.says("room", "get", "trip", "notes") == "ONE\ntwo\nthree 😀\n"
    assert "Nothing" in alice.says("room", "edit", "trip", **editor(tmp_path, "text += '\\n'"))
    delete = {"op": "delete", "path": ["notes"]}
    replace = meanwhile.replace(repr(splice), repr(delete)) + "\n"
    lost = alice.fails("room", "edit", "trip", **editor(tmp_path, replace + "text += 'mine'"))
    kept = Path(lost.split("kept in ")[1].strip())
    assert "replaced or deleted" in lost and kept.read_text().endswith("mine")
    kept.unlink()
    first = alice.json("room", "history", "trip")["items"][0]["head"]
    assert alice.json("room", "get", "trip", "--at", first[:8])["value"] == {
        "notes": "one\ntwo\nthree"
    }
    assert "op 0 (delete" in alice.fails("room", "unset", "trip", "plan.todo.7")

    alice.says("room", "export", "trip", tmp_path / "doc")
    assert core.extract(core.Document.load((tmp_path / "doc").read_bytes()))["plan"] == {
        "todo": [{"what": "tent"}]
    }
    assert "last admin" in alice.fails("room", "leave", "trip")
    alice.says("room", "admin", "trip", "bob")
    listed = bob.json("room", "members", "trip")["items"]
    (member,) = [each["address"] for each in listed if each["role"] == "member"]
    bob.says("room", "remove", "trip", member[8:22])
    carol.says("sync")
    assert "removed" in carol.fails("room", "send", "trip", "still here?")
    bob.says("room", "leave", "trip")
    assert alice.get(f"/rooms/{room}")["members"] == [alice.address]


def test_a_room_over_http_and_from_a_client(person):
    alice, bob = person("alice").up(), person("bob").up()
    alice.befriend(bob)
    room = alice.post("/rooms", {"name": "trip", "members": []})
    path = f"/rooms/{room['id']}"
    assert (room["name"], room["members"]) == ("trip", [alice.address])
    alice.post(f"{path}/members", {"address": bob.address})
    wait_for(lambda: bob.get("/rooms")["items"])
    done = alice.call(
        "PATCH", f"{path}/doc", {"ops": [{"op": "put", "path": ["t"], "value": "abc"}]}
    )
    before = alice.get(f"{path}/doc")
    assert (before["value"], before["heads"]) == ({"t": "abc"}, done["heads"])
    fine = {"op": "append", "path": ["l"], "value": 1}
    for patch, named in [
        (
            {"ops": [fine, {"op": "splice", "path": ["t"], "index": 9, "delete": 0, "text": ""}]},
            "op 1 (splice",
        ),
        ({"ops": [{"op": "put", "path": ["t", "x"], "value": 1}]}, "op 0 (put"),
        ({"ops": [fine, {"op": "move", "path": []}]}, "op 1 (move"),
        ({"ops": [fine, 5]}, "op 1"),
        ({"ops": [fine], "heads": ["0" * 64]}, "heads"),
    ]:
        refused = alice.http.patch(f"/v1{path}/doc", json=patch)
        assert refused.status_code == 400 and refused.json()["detail"].startswith(named)
    assert alice.get(f"{path}/doc") == before
    with Client(bob.home) as client, Client(alice.home) as other:
        wait_for(lambda: client.documents.get("trip").value)
        following = other.documents.follow("trip")
        next(following)
        with client.documents.edit("trip") as doc:
            doc["t"] += "d"
        assert next(following).value == {"t": "abcd"}
    bob.post("/messages", {"to": room["id"], "type": "chat", "body": {"text": "hi"}})
    bob.call("POST", "/streams/s", {"type": "t", "body": 1}, **{"in": room["id"]})
    wait_for(lambda: alice.get("/streams/s", **{"in": room["id"]})["items"])
    assert (
        wait_for(lambda: alice.get(f"/conversations/{room['id']}/messages")["items"])[0]["to"]
        == room["id"]
    )
    assert bob.http.delete(f"/v1{path}/members/{alice.address}").status_code == 403
    alice.call("DELETE", f"{path}/members/{bob.address}")
    wait_for(lambda: not bob.get("/rooms")["items"])
    assert bob.http.patch(f"/v1{path}/doc", json={"ops": [fine]}).status_code == 403


@pytest.mark.slow
def test_a_device_from_the_command_line(person, tmp_path):
    laptop, bob, phone = person("laptop").up(), person("bob").up(), person("phone")
    bob.befriend(laptop, "alice")
    laptop.chat(bob, "from the laptop")
    link = laptop.json("device", "link", "--qr", tmp_path / "qr.png")["link"]
    (code,) = zxingcpp.read_barcodes(Image.open(tmp_path / "qr.png"))
    assert code.text == link
    assert "kith device join" in phone.fails("add", link)
    assert "1 contact" in phone.says("device", "join", link, "--name", "phone")
    assert "owner key" in phone.fails("phrase")
    laptop.stop()
    assert "delivered" in phone.says("chat", bob.address, "from the phone")
    assert texts_of(bob.conversation(laptop)) == ["from the laptop", "from the phone"]
    # The laptop has never seen the phone's message, and fetches it from bob before it cuts.
    assert "1 of 1 peer" in laptop.says("device", "revoke", "phone")
    assert {each["revoked"] for each in laptop.json("device", "list")["items"]} == {True, False}
    phone.run("chat", bob.address, "from a thief")
    assert "revoked" in phone.says("status")
    assert texts_of(bob.conversation(laptop)) == ["from the laptop", "from the phone"]


def texts_of(items):
    return [each["body"]["text"] for each in items]


@pytest.mark.slow
def test_files_from_the_command_line_and_ranges_over_http(person, tmp_path):
    alice, bob = person("alice"), person("bob").up()
    alice.says("add", bob.post("/invites")["link"], "bob")
    data = random.Random(0).randbytes(AUTO_BYTES + 1)
    (tmp_path / "note.ogg").write_bytes(b"OggS voice")
    (tmp_path / "big.bin").write_bytes(data)
    sent = alice.json("file", "send", "bob", tmp_path / "note.ogg", tmp_path / "big.bin")
    note, big = (each["id"] for each in sent["attachments"])
    assert [bob.get(f"/files/{id}")["state"] for id in (note, big)] == ["held", "absent"]
    assert "note.ogg (audio/ogg, 10 bytes)" in bob.says("list")
    assert bob.http.get(f"/v1/files/{big}/content?wait=0").status_code == 503

    alice.up()
    for header, status, part in [
        ("bytes=262140-262149", 206, data[262140:262150]),
        ("bytes=-3", 206, data[-3:]),
        (f"bytes={len(data) - 2}-{len(data) + 9}", 206, data[-2:]),
        ("bytes=0-1,5-6", 200, data),
    ]:
        got = bob.http.get(f"/v1/files/{big}/content", headers={"Range": header})
        assert (got.status_code, got.content == part) == (status, True)
    assert got.headers["content-disposition"].startswith("attachment")
    past = bob.http.get(f"/v1/files/{big}/content", headers={"Range": f"bytes={len(data)}-"})
    assert (past.status_code, past.headers["content-range"]) == (416, f"bytes */{len(data)}")

    bob.stop()
    bob.says("file", "drop", big[:8])
    bob.says("file", "quota", "1M")
    assert "quota" in bob.fails("file", "get", big[:8], cwd=tmp_path)
    bob.says("file", "quota", "1G")
    assert bob.json("file", "get", big[:8], cwd=tmp_path)["path"] == "big (2).bin"
    assert (tmp_path / "big (2).bin").read_bytes() == data
    assert bob.says("file", "get", note[:8], "-") == "OggS voice"
    assert "no folder" in bob.fails("file", "get", note, "absent/", cwd=tmp_path)
    assert [each["state"] for each in bob.json("file", "list")["items"]] == ["held", "held"]

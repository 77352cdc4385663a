"""The vault through `kith` and HTTP, from real processes."""

import json
import os
import sys
from pathlib import Path

import pytest

from ..agents.helpers import bearing
from ..mesh import wait_for
from .helpers import PUBLISHED, lay, tree

FILES = {"own.md": "tea", "club/a b.md": "tea [[blog]] [[own]] #hot", "blog.md": PUBLISHED + "tea"}


@pytest.mark.slow
def test_three_answer_by_their_trust_in_the_asker_while_one_is_offline(person, tmp_path):
    ann, bob, cy, dee = (person(name).up() for name in ("ann", "bob", "cy", "dee"))
    for node in (bob, cy, dee):
        ann.befriend(node, node.home.name)
        root = lay(tmp_path / f"{node.home.name}s", FILES)
        node.call("PUT", "/vault", {"path": str(root), "allow_published": True})
        node.call("PUT", "/vault/sensitivity", {"path": "club", "sensitivity": "friends"})
    cy.call("PATCH", f"/contacts/{ann.address}", {"trust": "public"})
    dee.stop()

    answer = ann.json("vault", "ask", "any tea?")
    assert {(each["peer"], each["path"]) for each in answer["passages"]} == {
        (bob.address, "blog.md"),
        (bob.address, "club/a b.md"),
        (cy.address, "blog.md"),
    }
    states = {each["peer"]: each["state"] for each in answer["peers"]}
    assert states == {bob.address: "answered", cy.address: "answered", dee.address: "offline"}

    note = ann.get("/notes/club/a b.md", peer="bob")
    assert (note["text"], note["links"]) == ("tea [[blog]] own #hot", ["blog.md"])
    (hit,) = ann.get("/knowledge", q="hot", peer=bob.address)["items"]
    assert (hit["peer"], hit["title"], hit["snippet"]) == (bob.address, "a b", "tea blog own #hot")
    hidden = ann.http.get("/v1/notes/own.md?peer=bob")
    (tmp_path / "bobs/own.md").unlink()
    assert bob.post("/vault/scan")["notes"] == 2
    assert (hidden.status_code, hidden.content) == (404, ann.http.get(hidden.url).content)
    assert ann.http.get("/v1/knowledge?q=tea&peer=dee").status_code == 503
    asked = [ann.http.get("/v1/knowledge?q=tea&peer=cy").status_code for _ in range(5)]
    assert asked == [200] * 4 + [429]

    with bearing(cy, cy.post("/agents", {"name": "helper"})["token"]) as agent:
        assert len(agent.get("/v1/knowledge?q=tea").json()["items"]) == 2
        assert agent.get("/v1/notes/own.md").status_code == 404
        assert agent.put("/v1/notes/x", json={"text": ""}).status_code == 403

    ann.stop()
    said = ann.says("vault", "ask", "hot")
    assert "[1] bob: club/a b.md" in said and "dee could not be reached." in said


@pytest.mark.slow
def test_a_folder_is_kept_shared_and_mirrored_with_commands(person, tmp_path):
    alice, bob, copy = person("alice").up(), person("bob").up(), tmp_path / "copy"
    alice.befriend(bob, "bob")
    bob.call("PATCH", f"/contacts/{alice.address}", {"alias": "alice"})
    bob.stop()
    assert "All of it is private" in alice.says("vault", "use", "mine", cwd=tmp_path)
    alice.says("vault", "new", "notes/plan", input="\ufeffferry \x1b[2J ![[map.png]]\r\n")
    lay(tmp_path / "mine", {"notes/map.png": (photo := os.urandom(9 << 20))})
    assert "Sharing 2 files with bob" in alice.says("vault", "share", "notes", "--with", "bob")
    assert "holds 2 files" in bob.says("vault", "mirror", "alice", copy)
    assert tree(copy)["notes/map.png"] == photo
    assert bob.says("vault", "show", "notes/plan", "--from", "alice").startswith("ferry \\x1b[2J")
    assert "notes/map.png" in alice.says("vault", "preview", "--as", "bob")

    editor = os.environ | {"EDITOR": "sed -i s/ferry/train/"}
    assert "is shared with bob" in alice.says("vault", "edit", "notes/plan", env=editor)
    bob.up()
    wait_for(lambda: (copy / "notes/plan.md").read_text().startswith("train"))
    assert bob.json("vault", "shares")["offered"][0]["files"] == 2
    assert "is private" in alice.says("vault", "mv", "notes/plan", "inbox")
    wait_for(lambda: not any(copy.iterdir()))
    alice.says("vault", "unshare", "notes")
    assert bob.json("vault", "unmirror", copy)["files"] == 0

    server = sys.executable, Path(__file__).parent.parent / "agents" / "mcp_server.py"
    saved = json.loads(
        alice.says(
            "vault", "save", "add", '{"a": 20, "b": 22}', "--title", "Sum", "--json", "--", *server
        )
    )
    assert saved["text"].startswith(
        "---\nserver: sums\ntool: add\nquery:\n  a: 20\n  b: 22\ntime: '20"
    )
    assert (saved["path"], saved["sensitivity"], saved["text"][-3:]) == (
        "inbox/Sum.md",
        "private",
        "42\n",
    )
    assert "inline_tags=false" in alice.says("vault", "configure", "obsidian", "inline_tags=false")
    assert "kith vault ls" in alice.fails("vault", "set", "nowhere", "public")

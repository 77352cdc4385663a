"""No move opens a note unasked."""

import os
import pty

import pytest

from kithmesh.api import Conflict

from .helpers import PUBLISHED, circle, lay, owner, seen_by, tree

FILES = {"diary.md": "d", "own/a.md": "a", "club/b.md": "b", "blog/c.md": "c", "trip/e.md": "e"}


async def test_a_move_that_lets_anyone_in_takes_a_confirmation(mesh):
    alice, bob, _, root = await circle(mesh, FILES | {"blog/f.md.bak": "f", "map.png": "m"})
    await alice.vault.mark("club", "friends")
    await alice.vault.mark("blog", "public")
    await alice.shares.add("trip", "bob")
    before = sorted(root.rglob("*"))
    moves = [
        ("diary", "club", "friends"),
        ("diary", "CLUB/new/x", "friends"),
        ("own", "blog/", "public"),
        ("club/b", "blog", "public"),
        ("diary", "trip", bob.address),
        ("map.png", "trip", bob.address),
        ("blog/f.md.bak", "blog/f.txt", "public"),
    ]
    for path, to, whom in moves:
        with pytest.raises(Conflict, match="confirm"):
            await alice.notes.move(path, to)
        planned = await alice.notes.move(path, to, dry_run=True)
        assert (planned.opened, planned.opened_to) == (1, [whom])
    assert sorted(root.rglob("*")) == before
    assert (await alice.notes.move("diary", "club", confirm=True)).sensitivity == "friends"
    for path, to in (("club", "circle"), ("trip", "tour"), ("blog/c", "circle"), ("circle/b", "/")):
        assert (await alice.notes.move(path, to)).opened == 0


async def test_leaving_a_folder_does_not_let_published_true_take_hold_unasked(mesh):
    alice, _ = await owner(mesh, {"own/a.md": PUBLISHED}, allow_published=True)
    await alice.vault.mark("own", "private")
    with pytest.raises(Conflict, match="public"):
        await alice.notes.move("own/a", "a")
    planned = await alice.vault.mark("own", None, dry_run=True)
    assert (planned.opened_to, await seen_by(alice, "public")) == (["public"], [])


async def test_a_note_that_is_pinned_private_stays_so(mesh):
    alice, _ = await owner(mesh, FILES)
    await alice.vault.mark("blog", "public")
    assert (await alice.knowledge.note("diary")).mark is None
    assert (await alice.vault.mark("diary", "private")).mark == "private"
    assert (await alice.notes.move("diary", "blog")).sensitivity == "private"


@pytest.mark.slow
def test_commands_list_and_ask_before_they_open(person, tmp_path):
    alice, root = person("alice").up(), lay(tmp_path / "notes", FILES | {"post.md": PUBLISHED})

    def answering(answer, *arguments):
        terminal, stdin = pty.openpty()
        os.write(terminal, f"{answer}\n".encode())
        try:
            return alice.run(*arguments, stdin=stdin)
        finally:
            os.close(terminal), os.close(stdin)

    assert "All of it is private" in alice.says("vault", "use", root)
    assert "post.md" in answering("n", "vault", "use", root, "--allow-published").stdout
    assert "opens 1 file" in answering("n", "vault", "set", "club", "friends").stderr
    assert alice.get("/vault")["friends"] == 0
    assert "post.md" in alice.says("vault", "use", root, "--allow-published", input="")
    alice.says("vault", "set", "club", "friends", input="")
    assert "your friends" in alice.fails("vault", "mv", "diary", "club", input="")
    assert (
        alice.http.post("/v1/vault/moves", json={"path": "diary", "to": "club"}).status_code == 409
    )
    assert answering("y", "vault", "mv", "diary", "club").returncode == 0
    alice.says("vault", "mv", "own/a", "club", "--yes", input="")
    assert ({"club/diary.md", "club/a.md"} <= tree(root).keys(), alice.get("/vault")["public"]) == (
        True,
        1,
    )

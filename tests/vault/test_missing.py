"""What a disk stops giving is not taken from mirrors unasked."""

import shutil

import pytest

from kithmesh.api import Conflict
from kithmesh.features.knowledge import disk

from ..helpers import until
from ..mesh import level
from .helpers import lay, read, seen_by, tree
from .test_folders import mirrored, shared

FILES = {
    "trip/plan.md": "[[a]] ![[far.png]]",
    "trip/map.png": b"\xff",
    "trip/disk/a.md": "![[map.png]]",
    "trip/disk/deep/b.txt": "b",
    "attachments/far.png": b"\xfe",
}


async def settled(alice, bob, copy):
    await alice.vault.scan()
    await alice.shares.list()
    await level(alice, bob)
    await bob.mirrors.list()
    return tree(copy)


@pytest.mark.parametrize(
    ("folder", "how"),
    [
        ("trip/disk", "emptied"),
        pytest.param("trip", "missing", marks=pytest.mark.slow),
        pytest.param("attachments", "missing", marks=pytest.mark.slow),
        pytest.param("", "emptied", marks=pytest.mark.slow),
    ],
)
async def test_a_mirror_outlasts_a_folder_that_went_also_across_a_restart(mesh, folder, how):
    alice, bob, root, copy = await shared(mesh, FILES)
    await mirrored(copy, FILES)
    before, away = tree(copy), mesh.directory / "away"
    (root / folder).rename(away)
    if how == "emptied":
        (root / folder).mkdir()
    assert await settled(alice, bob, copy) == before
    await mesh.stop(alice)
    (alice.store.directory / "vault.db").unlink()
    alice = await mesh.start("alice")
    assert await settled(alice, bob, copy) == before
    shutil.rmtree(root / folder, ignore_errors=True)
    away.rename(root / folder)
    await mirrored(copy, FILES)
    status = await alice.vault.scan()
    assert (status.state, status.missing, status.problems) == ("ready", [], 0)


@pytest.mark.parametrize("count", [1, pytest.param(5, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "left", [None, *(pytest.param(n, marks=pytest.mark.slow) for n in (".DS_Store", "lost+found"))]
)
async def test_a_mirror_outlasts_a_disk_that_was_unplugged_while_the_node_was_off(
    mesh, count, left
):
    files = {"trip/a.md": "a"} | {f"trip/x/disk/{n}.md": str(n) for n in range(count)}
    alice, bob, root, copy = await shared(mesh, files)
    await mirrored(copy, files)
    await mesh.stop(alice)
    (mount := root / "trip/x/disk").rename(mesh.directory / "away")
    mount.mkdir()
    if left:
        (mount / left).touch() if left.startswith(".") else (mount / left).mkdir(0)
    alice = await mesh.start("alice")
    assert (await settled(alice, bob, copy)).keys() == files.keys()
    with pytest.raises(Conflict, match="missing"):
        await alice.notes.move("trip", "tour")


async def test_one_file_that_was_saved_from_a_folder_does_not_take_the_rest_from_mirrors(mesh):
    alice, bob, root, copy = await shared(mesh, files := {f"trip/{n}.md": n for n in "abcd"})
    await mirrored(copy, files)
    lay(root, dict.fromkeys(files) | {"kept.md": "a"})
    assert [*await settled(alice, bob, copy)] == ["trip/b.md", "trip/c.md", "trip/d.md"]


async def test_a_folder_that_empties_file_by_file_went_at_once(mesh, monkeypatch):
    def walking(*given):
        lay(root, {going.pop(): None} if going else {})
        return disk.walk(*given)

    alice, bob, root, copy = await shared(mesh, files := {f"trip/{n}.md": n for n in "abc"})
    await mirrored(copy, files)
    going = [*files]
    monkeypatch.setattr("kithmesh.features.knowledge.vault.scanner.walk", walking)
    assert (await settled(alice, bob, copy)).keys() == files.keys()
    assert not going


async def test_the_owner_is_told_and_can_confirm_a_deletion(mesh):
    files = FILES | {"trip/old/c.md": "c", "trip/old/d.md": "d"}
    alice, bob, root, copy = await shared(mesh, files)
    await alice.vault.mark("trip/disk/a", "public")
    await mirrored(copy, files)
    (root / "trip/disk").rename(away := mesh.directory / "away")
    shutil.rmtree(root / "trip/old")
    assert len(await settled(alice, bob, copy)) == len(files)
    assert (await alice.vault.status()).missing == ["trip/disk", "trip/old"]
    assert "4 of its files are missing" in (await alice.shares.list()).items[0].error
    assert await read(bob, "trip/old/c.md") is None
    assert (await alice.vault.forget("trip/old")).missing == ["trip/disk"]
    await mirrored(copy, FILES)
    away.rename(root / "trip/disk")
    assert await seen_by(alice, "public") == ["trip/disk/a.md"]
    await alice.notes.delete("trip/disk")
    await mirrored(copy, {"trip/plan.md": "a ![[far.png]]", "attachments/far.png": b"\xfe"})


@pytest.mark.slow
async def test_what_is_missing_can_still_be_taken_back(mesh):
    alice, bob, root, copy = await shared(mesh, files := {"trip/a.md": "a", "trip/b.md": "b"})
    await mirrored(copy, files)
    await mesh.stop(alice)
    lay(root, dict.fromkeys(files))
    alice = await mesh.start("alice")
    assert len(await settled(alice, bob, copy)) == 2
    await alice.vault.mark("trip/a", "private")
    await mirrored(copy, {"trip/b.md": "b"})
    await alice.shares.remove("trip")
    await mirrored(copy, {})
    assert (await alice.vault.scan()).missing == []


@pytest.mark.slow
async def test_files_that_cannot_be_read_stay_in_the_mirror(mesh, monkeypatch):
    def failing(_):
        raise OSError(5, "Input/output error")

    alice, bob, root, copy = await shared(mesh, FILES)
    await mirrored(copy, FILES)
    before, opened = tree(copy), disk.opened
    monkeypatch.setattr(disk, "opened", lambda d: (failing if str(root) in d else opened)(d))
    for path in FILES:
        (root / path).touch()
    assert await settled(alice, bob, copy) == before


@pytest.mark.slow
async def test_a_mirror_keeps_files_that_their_sharer_never_took_back(mesh, tmp_path):
    """Bob removes Alice before he has her files, which voids them where Cy mirrors them."""
    bob, alice, cy = await mesh.friends("bob", "alice", "cy")
    await alice.contacts.add((await cy.contacts.invite()).link)
    room = await bob.rooms.create("tour", [alice.address, cy.address])
    await until(lambda: alice.rooms.list().items and cy.rooms.list().items)
    await level(alice, bob, cy)
    await mesh.stop(bob)
    await alice.vault.use(lay(tmp_path / "notes", {"a.md": "a"}))
    await alice.shares.add("/", "tour")
    await cy.mirrors.add(alice.address, copy := tmp_path / "copy")
    await mirrored(copy, {"a.md": "a"})
    bob = await mesh.start("bob", online=False)
    await bob.rooms.remove(room.id, alice.address)
    await mesh.stop(bob)
    await mesh.start("bob")
    await until(lambda: not cy.mirrors.offered().items)
    await cy.mirrors.list()
    assert tree(copy) == {"a.md": b"a"}


@pytest.mark.parametrize("name", ["NOT_MOUNTED.txt", "n0.md"])
async def test_a_file_under_the_mount_point_takes_nothing_from_mirrors(mesh, name):
    files = {"trip/plan.md": "plan"} | {f"trip/disk/n{n}.md": f"note {n}" for n in range(4)}
    alice, bob, root, copy = await shared(mesh, files)
    await mirrored(copy, files)
    (root / "trip/disk").rename(mesh.directory / "away")
    lay(root, {f"trip/disk/{name}": "stale"})
    assert files.keys() <= (await settled(alice, bob, copy)).keys()
    await alice.logs.rebuild()
    assert files.keys() <= (await settled(alice, bob, copy)).keys()
    await alice.vault.forget("trip/disk")
    assert len(await settled(alice, bob, copy)) == 2


async def test_files_that_are_deleted_beside_one_that_is_edited_leave_the_mirror(mesh):
    files = {f"trip/n{n}.md": f"note {n}" for n in range(3)}
    alice, bob, root, copy = await shared(mesh, files)
    await mirrored(copy, files)
    for number in (1, 2):
        (root / f"trip/n{number}.md").unlink()
    lay(root, {"trip/n0.md": "edited"})
    assert [*(await settled(alice, bob, copy)).values()] == [b"edited"]

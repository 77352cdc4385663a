"""A home that is older than its owner's last word on a note does not open that note again."""

import io
import shutil

import pytest

from kithmesh.api import NotFound, restore

from ..helpers import files_holding, until
from ..mesh import level
from ..vault.helpers import lay, tree
from .test_backups import backup_of, phrase_of


async def sharing(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    root = lay(mesh.directory / "notes", {"trip/plan.md": "plan", "trip/diary.md": "diary"})
    await alice.vault.use(root)
    await alice.shares.add("trip", "bob")
    await bob.mirrors.add("alice", mirror := mesh.directory / "mirror")
    await until(lambda: len(tree(mirror)) == 2)
    return alice, bob, root, mirror


async def close_the_diary(mesh, alice, root, mirror):
    await alice.vault.mark("trip/diary.md", "private")
    await until(lambda: len(tree(mirror)) == 1)
    await mesh.stop(alice)
    lay(root, {"trip/diary.md": "kumquat", "trip/plan.md": "new plan"})


async def check_held_and_go_on(alice, bob, root, mirror):
    await until(lambda: alice.status().vault_held)
    assert (await alice.vault.scan()).held
    await level(alice, bob)
    assert (await bob.knowledge.search("kumquat", peer="alice")).items == []
    assert {*tree(mirror).values()} <= {b"plan"}
    assert len((await alice.shares.preview("bob")).items) == 2

    await alice.vault.mark("trip/diary.md", "private")
    assert not (await alice.vault.use(root)).held
    await until(lambda: [*tree(mirror).values()] == [b"new plan"])
    assert files_holding(bob.store.directory, b"kumquat") == []


async def test_a_vault_from_a_backup_opens_nothing_until_it_is_used_again(mesh):
    alice, bob, root, mirror = await sharing(mesh)
    file = io.BytesIO(await backup_of(alice))
    await close_the_diary(mesh, alice, root, mirror)
    await restore(phrase_of(alice), mesh.directory / "new", file=file)
    new = await mesh.start("new")
    with pytest.raises(NotFound, match="take-over"):
        await new.vault.status()
    await new.devices.take_over()
    root = root.rename(mesh.directory / "moved")
    assert (await new.vault.use(root, moved=True)).held
    assert [*tree(mirror).values()] == [b"plan"]
    await check_held_and_go_on(new, bob, root, mirror)


async def test_nor_does_that_of_a_home_that_is_put_back(mesh):
    alice, bob, root, mirror = await sharing(mesh)
    await mesh.stop(alice)
    older = shutil.copytree(home := mesh.directory / "alice", mesh.directory / "older")
    await close_the_diary(mesh, await mesh.start("alice"), root, mirror)
    shutil.rmtree(home)
    older.rename(home)
    await check_held_and_go_on(await mesh.start("alice"), bob, root, mirror)


async def test_what_a_peer_brings_back_from_the_lost_branch_is_closed_again(mesh):
    alice, bob, root, mirror = await sharing(mesh)
    await mesh.stop(alice)
    older = shutil.copytree(home := mesh.directory / "alice", mesh.directory / "older")
    alice = await mesh.start("alice")
    lay(root, {"trip/later.md": "later"})
    await alice.vault.scan()
    await until(lambda: len(tree(mirror)) == 3)
    await mesh.stop(alice)
    shutil.rmtree(home)
    older.rename(home)
    (root / "trip/later.md").unlink()
    alice = await mesh.start("alice")
    await until(lambda: alice.status().vault_held)
    await alice.vault.use(root)
    await level(alice, bob)
    await until(lambda: sorted(tree(mirror).values()) == [b"diary", b"plan"])

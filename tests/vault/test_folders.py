"""Shared folders and their mirrors."""

import os

import pytest

from kithmesh.api import Invalid, join_device
from kithmesh.features.core.files import FileServer
from kithmesh.features.knowledge.folders import copies, updating
from kithmesh.store import Channel

from ..helpers import files_holding, until
from ..mesh import level
from .helpers import circle, found, lay, read, seen_by, tree

PHOTO = os.urandom(300_000)


def mirrored(root, files):
    wanted = {
        name: data if isinstance(data, bytes) else data.encode() for name, data in files.items()
    }

    def is_level():
        try:
            return tree(root) == wanted
        except FileNotFoundError:
            return False

    return until(is_level)


async def shared(mesh, files):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.vault.use(root := lay(mesh.directory / "notes", files))
    await alice.shares.add("trip", "bob")
    await bob.mirrors.add("alice", copy := mesh.directory / "copy")
    return alice, bob, root, copy


async def test_an_unchanged_note_is_sent_anew_when_what_it_links_to_is_closed_or_opened(mesh):
    files = {"trip/a.md": "See [[b|this]] ![[c.txt]]", "trip/b.md": "B"}
    alice, _, _, copy = await shared(mesh, files | {"attachments/c.txt": "---\ncost: 9\n---\nC"})
    linked = {"attachments/c.txt": "C"}
    await mirrored(copy, files | linked)
    await alice.vault.mark("trip/b.md", "private")
    await mirrored(copy, {"trip/a.md": "See this ![[c.txt]]"} | linked)
    await alice.vault.mark("trip/b.md", "friends")
    await mirrored(copy, files | linked)


async def test_a_folder_goes_with_its_attachments_and_nothing_that_is_hidden(mesh):
    plan = (
        "---\ntags: [fun]\ncost: 900\n---\n![[map.png]] ![[near.png]] ![[tax.pdf]] ![[held.png]] "
        "[[Day]] [[Diary|mine]] %% ![[gift.png]] %%![[far.png]]"
    )
    files = {
        ".obsidian/app.json": '{"attachmentFolderPath": "Files"}',
        "trip/Plan.md": plan,
        "trip/days/Day.md": "ferry",
        "trip/near.png": b"\xff",
        "trip/list.txt": "boots\r\n",
        "trip/Draft.md": "---\npublished: false\n---\n![[scan.png]]",
        "trip/Mine.md": "mine",
        "trip/Draft.md~": "draft",
        "Files/medical/far.png": b"\xfa",
        "photos/far.png": b"\xf9",
        "trip/Broken.md": "---\nx: [\n---\n",
        "trip/scan.png": b"\xfe",
        "Files/map.png": PHOTO,
        "Files/gift.png": b"\xfd",
        "Files/held.png": b"\xfc",
        "money/tax.pdf": b"\xfb",
        "Diary.md": "ferry",
    }
    alice, bob, sam, root = await circle(mesh, files)
    (root / "trip/link.md").symlink_to(root / "Diary.md")
    for path in ("trip/Mine", "Files/held.png"):
        await alice.vault.mark(path, "private")
    share = await alice.shares.add("Trip", "bob")
    assert (share.files, share.withheld) == (5, 6)
    await bob.mirrors.add("alice", copy := mesh.directory / "copy")
    wanted = {name: files[name] for name in ("trip/days/Day.md", "trip/near.png", "trip/list.txt")}
    wanted["Files/map.png"] = PHOTO
    wanted["trip/Plan.md"] = (
        "---\ntags:\n- fun\n---\n![[map.png]] ![[near.png]] ![[tax.pdf]] ![[held.png]] "
        "[[Day]] mine ![[far.png]]"
    )
    await mirrored(copy, wanted)
    assert await seen_by(alice, "bob") == sorted(wanted)
    assert not (copy / "trip/Plan.md").stat().st_mode & 0o222
    assert (await found(bob, "ferry", "alice"), await found(sam, "ferry", "alice")) == (
        ["trip/days/Day.md"],
        [],
    )
    assert [each.files for each in bob.mirrors.offered().items] == [5]
    await alice.shares.add("trip", "bob", all_files=True)
    await mirrored(copy, wanted | {"trip/scan.png": b"\xfe"})


async def test_a_mirror_follows_works_offline_and_ends_with_the_share(mesh):
    files = {"trip/a.md": "![[p.png]]", "trip/p.png": PHOTO, "trip/b.md": "quokka"}
    alice, bob, root, copy = await shared(mesh, files)
    await mirrored(copy, files)
    served = alice.services[FileServer].served
    lay(root, {"trip/b.md": "---\npublished: false\n---\nquokka", "trip/c/d.md": "d"})
    await mirrored(copy, {"trip/a.md": "![[p.png]]", "trip/p.png": PHOTO, "trip/c/d.md": "d"})
    assert await read(bob, "trip/b.md") is None
    (root / "trip").rename(root / "tour")
    moved = {"tour/a.md": "![[p.png]]", "tour/p.png": PHOTO, "tour/c/d.md": "d"}
    await mirrored(copy, moved)
    assert (alice.services[FileServer].served, (copy / "trip").exists()) == (served, False)
    await bob.logs.compact()
    assert files_holding(bob.store.directory, b"quokka") == []

    await mesh.stop(alice)
    await mesh.stop(bob)
    (copy / "tour/p.png").unlink()
    bob = await mesh.start("bob")
    await mirrored(copy, moved)
    lay(root, {"tour/c/d.md": None})
    alice = await mesh.start("alice")
    await mirrored(copy, {"tour/a.md": "![[p.png]]", "tour/p.png": PHOTO})
    await alice.shares.remove("tour")
    await mirrored(copy, {})
    assert await read(bob, "tour/a.md") is None


async def test_what_was_made_private_while_the_node_was_off_is_never_sent(mesh):
    alice, bob, root, copy = await shared(mesh, {"trip/a.md": "a"})
    await mesh.stop(bob)
    await alice.notes.write("trip/oops", "quokka")
    await alice.store.settle()
    await mesh.stop(alice)
    lay(root, {"trip/oops.md": "---\npublished: false\n---\nquokka", "trip/z.md": "z"})
    bob, alice = await mesh.start("bob"), await mesh.start("alice")
    await mirrored(copy, {"trip/a.md": "a", "trip/z.md": "z"})
    assert files_holding(bob.store.directory, b"quokka") == []


async def test_a_mirror_touches_only_what_it_wrote(mesh, tmp_path):
    copy = lay(tmp_path / "copy", {"trip/same.md": "same", "trip/own.md": "bob's"})
    (copy / "trip/door").symlink_to(elsewhere := lay(tmp_path / "elsewhere", {}))
    names = ("own", "edited", "kept", "door/x")
    files = {"trip/same.md": "same"} | {f"trip/{name}.md": "hers" for name in names}
    alice, bob, root, _ = await shared(mesh, files)
    await until((copy / "trip/kept.md").exists)
    assert len((await bob.mirrors.list()).items[0].problems) == 3
    for name in ("edited", "kept"):
        (copy / f"trip/{name}.md").chmod(0o600)
        lay(copy, {f"trip/{name}.md": "bob's"})
    assert len((await bob.mirrors.list()).items[0].problems) == 5
    lay(
        root,
        {"trip/edited.md": "newer", "trip/kept.md": None, "trip/same.md": None, "trip/z.md": "z"},
    )
    his = {"trip/same.md": "same"} | {f"trip/{name}.md": "bob's" for name in names[:3]}
    await mirrored(copy, his | {"trip/z.md": "z"})
    await alice.shares.remove("trip", "bob")
    await mirrored(copy, his)
    assert (tree(elsewhere), len((await bob.mirrors.list()).items[0].problems)) == ({}, 2)
    with pytest.raises(Invalid, match="overlaps"):
        await bob.vault.use(copy / "trip")
    with pytest.raises(Invalid, match="overlaps"):
        await alice.mirrors.add("bob", root / "his")


async def test_a_file_placed_just_before_a_crash_is_still_the_mirrors(mesh, monkeypatch):
    def crashing(*given, place=updating._place_file):
        place(*given)
        raise SystemError

    alice, bob, root, copy = await shared(mesh, {"trip/a.md": "one"})
    await mirrored(copy, {"trip/a.md": "one"})
    await level(alice, bob)
    (copy / "trip/a.md").unlink()
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(updating, "_place_file", crashing)
        await bob.mirrors.list()
    lay(root, {"trip/a.md": "two"})
    await mirrored(copy, {"trip/a.md": "two"})


async def test_a_peers_paths_stay_inside_the_mirror(mesh, tmp_path):
    alice, bob, _, copy = await shared(mesh, {"trip/a.md": "a"})
    channel = Channel.between(alice.address, bob.address)
    paths = [
        "../out.md",
        str(tmp_path / "out.md"),
        ".obsidian/x.js",
        "a//b",
        "",
        "x" * 300,
        "ok.md",
    ]
    bodies = (copies.SharedFile(vault="other", path=path, digest="0", text="x") for path in paths)
    await alice.store.write(*(copies.posting(channel, body, None) for body in bodies))
    await mirrored(copy, {"trip/a.md": "a", "ok.md": "x"})
    assert not (tmp_path / "out.md").exists()


async def test_a_room_gets_a_folder_and_a_newcomer_nothing_that_was_taken_back(mesh, tmp_path):
    alice, bob, cy = await mesh.friends("alice", "bob", "cy")
    await alice.vault.use(
        root := lay(tmp_path / "notes", {"trip/a.md": "a", "trip/quokka.md": "q"})
    )
    room = await alice.rooms.create("tour", [bob.address])
    await alice.shares.add("trip", "tour")
    await until(lambda: bob.mirrors.offered().items)
    await bob.mirrors.add("tour", tmp_path / "bobs")
    await mirrored(tmp_path / "bobs", {"alice/trip/a.md": "a", "alice/trip/quokka.md": "q"})
    assert await seen_by(alice, "cy") == []
    await alice.vault.mark("trip/quokka", "private")
    await mirrored(tmp_path / "bobs", {"alice/trip/a.md": "a"})

    await alice.rooms.invite(room.id, cy.address)
    await cy.mirrors.add("alice", tmp_path / "cys")
    await mirrored(tmp_path / "cys", {"trip/a.md": "a"})
    assert files_holding(cy.store.directory, b"quokka") == []
    await alice.rooms.remove(room.id, bob.address)
    lay(root, {"trip/b.md": "b"})
    await mirrored(tmp_path / "cys", {"trip/a.md": "a", "trip/b.md": "b"})
    assert (await read(bob, "trip/a.md"), "alice/trip/b.md" in tree(tmp_path / "bobs")) == (
        None,
        False,
    )


async def test_ones_own_devices_get_every_byte_and_can_search_it(mesh, tmp_path):
    files = {
        "a.md": "\ufeff---\r\npublished: false\r\n---\r\n%% tea %%",
        "odd.md": b"\xff",
        "p.png": PHOTO,
    }
    alice = await mesh.start("alice")
    await alice.vault.use(lay(tmp_path / "notes", files))
    await alice.shares.add("/", "self")
    await join_device((await alice.devices.link()).link, tmp_path / "phone", name="phone")
    phone = await mesh.start("phone")
    await phone.mirrors.add("self", tmp_path / "copy")
    await mirrored(tmp_path / "copy", files)
    assert await found(phone, "tea", "self") == ["a.md"]
    assert "%% tea" in (await read(phone, "a", "self")).text

import io
import shutil
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import trio

from kithmesh.api import Invalid, open_node, open_store, reactor, restore
from kithmesh.base.errors import NewerFormat, StoreFailed
from kithmesh.crypto import Invite, Link, Owner, backups
from kithmesh.features.data.reactors import Reactors
from kithmesh.store.channels.arrivals import Arrivals
from kithmesh.store.projections import ViewsFile
from kithmesh.store.store import open_views

from ..helpers import flip, until
from ..mesh import agree, chat, level, wait_for
from ..rooms import ROOM, agreed, append, patch, said


async def backup_of(node):
    return b"".join([piece async for piece in node.back_up()])


def phrase_of(node):
    return (node.store.directory / "owner.key").read_text()


@pytest.mark.slow
def test_a_running_home_is_backed_up_and_comes_back_as_a_new_device(person, tmp_path):
    alice, bob, file = person("alice").up(), person("bob").up(), tmp_path / "alice.backup"
    bob.befriend(alice)
    attached = alice.http.post("/v1/files?name=a.bin", content=b"secret file" * 50_000).json()["id"]
    alice.post("/sync/pause")
    alice.chat(bob, "secret text", attachments=[attached])
    old, phrase = alice.get("/identity"), phrase_in(alice)
    (tmp_path / "notes").write_text("mine")
    assert "not a backup of yours" in alice.fails("backup", tmp_path / "notes")
    assert alice.json("backup", file)["bytes"] == file.stat().st_size
    assert "not a backup of yours" in bob.fails("backup", file)
    for secret in (b"secret", old["address"].encode(), phrase.split()[0].encode() + b" "):
        assert secret not in file.read_bytes()
    bob.chat(alice, "meanwhile")
    size = alice.get(f"/logs/{old['device']}/proof", index=0)["size"]
    alice.stop()
    shutil.rmtree(alice.home)

    assert "no identity" in alice.fails("backup", file)
    numbered = "\r\n".join(f"{n}. {word.title()}" for n, word in enumerate(phrase.split(), 1))
    new = alice.json("restore", file, input="\ufeff" + numbered)
    assert new["address"] == old["address"] and new["device"] != old["device"]
    assert "has an identity" in alice.fails("restore", file, input=phrase)
    alice.up()
    assert [each["body"]["text"] for each in agree(alice, bob, 2)] == ["secret text", "meanwhile"]
    wait_for(lambda: bob.get(f"/files/{attached}")["state"] == "held")
    assert len(alice.get("/search", q="secret")["items"]) == 1
    assert alice.get(f"/logs/{old['device']}/proof", index=0)["size"] == size
    assert all(
        each["level"] == "ok"
        for each in alice.get("/doctor")["findings"]
        if each["check"] != "disk"
    )


def phrase_in(who):
    return (who.home / "owner.key").read_text()


@pytest.mark.slow
def test_the_phrase_and_a_card_bring_back_what_a_contact_holds(person):
    alice, bob = person("alice").up(), person("bob").up()
    alice.call("PATCH", "/identity", {"name": "Alice"})
    bob.befriend(alice)
    alice.chat(bob, "from alice")
    bob.chat(alice, "from bob")
    for host, guest in ((alice, bob), (bob, alice)):
        room = host.post("/rooms", {"name": f"of {host.home.name}", "members": [guest.address]})[
            "id"
        ]
        host.post("/messages", {"to": room, "type": "chat", "body": {"text": "in a room"}})
        wait_for(
            lambda g=guest, r=room: (
                g.http.get(f"/v1/conversations/{r}/messages").json().get("items")
            )
        )
    before, phrase = agree(alice, bob, 2), phrase_in(alice)
    alice.stop()
    shutil.rmtree(alice.home)

    said = alice.says("restore", "--card", bob.get("/identity")["card"], input=phrase)
    assert said == "Restored Alice as a new device, with 1 contact and 2 rooms.\n"
    assert agree(alice.up(), bob, 2) == before
    assert len(alice.get("/search", q="room")["items"]) == 2
    assert not bob.get("/status")["forked"]


@pytest.mark.parametrize("name", [None, "Bob"])
async def test_a_restore_from_a_card_changes_no_contact_on_a_device_that_is_left(mesh, name):
    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    if name:
        await bob.identity.rename(name)
    await alice.contacts.add((await bob.contacts.invite()).link, "dad")
    await until(lambda: alice.contacts.get("dad").state == "accepted")
    await alice.rooms.create(ROOM, ["dad"])  # in which the two devices find each other
    await level(alice, bob)
    await restore(phrase_of(alice), mesh.directory / "new", card=bob.identity.get().card)
    new = await mesh.start("new")
    await chat(new, bob.address, "back again")
    await until(lambda: new.contacts.get(bob.address).alias == "dad")
    await until(lambda: said(alice, "dad"))
    for each in (alice, new):
        assert each.contacts.get("dad").state == "accepted"


async def test_a_restored_home_repeats_no_reaction_and_works_beside_the_original(mesh):
    calls = []

    @reactor("counting", stream="s")
    async def counting(event, node):
        calls.append((node.store.directory.name, event.body))

    alice, bob = await mesh.friends("alice", "bob")
    await mesh.stop(alice)
    alice = await mesh.start("alice", reactors=[counting])
    await alice.rooms.create(ROOM, ["bob"])
    await patch(alice, append("todo", "tent"))
    await bob.streams.append("s", "n", 1, in_="alice")
    await chat(bob, "alice", "hello")
    await alice.messages.erase((await chat(alice, "bob", "taken back")).id)
    await level(alice, bob)
    await until(lambda: calls and alice.services[Reactors].idle)
    await restore(phrase_of(alice), mesh.directory / "new", file=io.BytesIO(await backup_of(alice)))

    new = await mesh.start("new", reactors=[counting])
    assert (await new.messages.inbox()).items == (await alice.messages.inbox()).items
    assert said(new, "bob") == said(alice, "bob")
    await bob.streams.append("s", "n", 2, in_="alice")
    await until(lambda: len(calls) >= 3)
    await level(alice, bob, new)
    assert sorted(calls) == [("alice", 1), ("alice", 2), ("new", 2)]
    await agreed(alice, bob, new)
    assert not new.status().waiting and not bob.status().forked


async def test_a_wrong_phrase_or_a_damaged_file_is_named_and_leaves_the_home_blank(mesh):
    alice, home = await mesh.start("alice"), mesh.directory / "new"
    await chat(alice, "self", "x" * 5000)
    file, phrase, version = await backup_of(alice), phrase_of(alice), len(backups.MAGIC)
    for given, words, complaint in (
        (file, Owner.generate().phrase, "not of the identity"),
        (file, phrase + " zoo", "24 words"),
        (b"", phrase, "not a backup"),
        (flip(file, version, 1), phrase, "upgrade"),
        *((flip(file, at), phrase, "damaged") for at in (120, 140, 3000, len(file) - 1)),
        *((file[:end], phrase, "cut short") for end in (120, 3000, -21, -1)),
    ):
        with pytest.raises((Invalid, NewerFormat), match=complaint):
            await restore(words, home, file=io.BytesIO(given))
        assert {path.name for path in home.glob("*")} <= {"lock"}
    expired = replace(
        Link.parse((await mesh.start("bob")).identity.get().card), invite=Invite(bytes(16), 1)
    )
    with pytest.raises(Invalid, match="expired"):
        await restore(phrase, home, card=str(expired))
    await restore(phrase, home, file=io.BytesIO(file))
    assert said(await mesh.start("new"), "self") == ["x" * 5000]


@pytest.mark.parametrize("store", [False, True])
async def test_a_cursor_from_after_the_backup_skips_nothing_in_the_restored_home(tmp_path, store):
    async with (open_store if store else open_node)(
        tmp_path / "old", api=None, online=False
    ) as old:
        await old.streams.append("s", "t", "kept")
        backup, phrase = await backup_of(old), phrase_of(old)
        for _ in range(10):
            await old.streams.append("s", "t", "lost")
        cursor = (await old.streams.read("s")).cursor
    await restore(phrase, home := tmp_path / "new", file=io.BytesIO(backup))
    for done in (20, 40):
        async with open_node(home, api=None, online=False) as new:
            for number in range(done - 20, done):
                await new.streams.append("s", "t", number)
            later = await new.streams.read("s", after=cursor)
            assert [event.body for event in later.items] == [*range(done)]
        (home / "views.mdb").unlink()


def refuse(*_):
    raise StoreFailed("the disk is full")


@pytest.mark.parametrize("lacking", [["state.wal"], ["state.wal", "views.mdb"]])
async def test_a_cursor_skips_nothing_in_a_copy_that_goes_on_without_its_latest_writes(
    tmp_path, monkeypatch, lacking
):
    async with open_store(tmp_path / "old", api=None, online=False) as old:
        for _ in range(10):
            await old.streams.append("s", "t", "lost")
        cursor = (await old.streams.read("s")).cursor
        shutil.copytree(tmp_path / "old", home := tmp_path / "new", ignore=lambda *_: lacking)
    (home / "logs.mdb-wal").write_bytes(b"")
    with monkeypatch.context() as interrupted, pytest.raises(ZeroDivisionError):
        interrupted.setattr(ViewsFile, "_agree_with_journal", lambda views: views._shut() or 1 / 0)
        open_views(home)
    with monkeypatch.context() as full:
        full.setattr(Arrivals, "leap", refuse)
        views = open_views(home)
        with pytest.raises(StoreFailed, match="space"), views.write() as txn:
            Arrivals(txn).add(bytes(45))
    views.close()
    async with open_store(home, api=None, online=False) as new:
        for number in range(20):
            await new.streams.append("s", "t", number)
        later = await new.streams.read("s", after=cursor)
        assert [event.body for event in later.items] == [*range(20)]


async def test_nor_if_there_was_no_room_to_note_that_they_are_lost(tmp_path, monkeypatch):
    async with open_store(tmp_path / "old", api=None, online=False) as old:
        await old.streams.append("s", "t", "kept")
        shutil.copytree(tmp_path / "old", home := tmp_path / "new")
        cursor = (await old.streams.read("s")).cursor
    (home / "state.wal").unlink()
    monkeypatch.setattr(ViewsFile, "_lost_wal", Path(tmp_path, "no such folder", "lost"))
    with closing(open_views(home)) as views, views.read() as txn:
        assert Arrivals(txn).last > int(cursor)


async def test_events_that_older_logs_lack_are_announced_as_gone_though_the_start_is_cancelled(
    tmp_path, monkeypatch
):
    async def replace_and_cancel(views, fresh):
        await replace_by(views, fresh)
        scope.cancel()

    opening = partial(open_store, home := tmp_path / "home", api=None, online=False)
    for body in ("kept", "lost"):
        async with opening() as node:
            event = await node.streams.append("s", "t", body)
        shutil.copy(home / "logs.mdb", tmp_path / body)
    shutil.copy(tmp_path / "kept", home / "logs.mdb")
    replace_by = ViewsFile.replace_by
    with monkeypatch.context() as patch, trio.CancelScope() as scope:
        patch.setattr(ViewsFile, "replace_by", replace_and_cancel)
        async with opening():
            await trio.sleep_forever()
    async with opening() as node:
        with node.store.read() as snapshot:
            arrivals = [each[1:] for each in snapshot.timeline.arrivals(0)]
    assert [gone for id, gone in arrivals if id.hex() == event.id] == [False, True]

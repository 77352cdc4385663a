import random

import pytest

from kithmesh.api import Conflict, Forbidden, Invalid, Unavailable, join_device
from kithmesh.api.home import Home
from kithmesh.api.testing import open_mesh
from kithmesh.features.core.news import News
from kithmesh.features.network.connections import Network
from kithmesh.store import Channel, Run
from kithmesh.store.channels import payloads

from ..helpers import copy, files_holding, until
from ..mesh import chat, level, texts
from ..rooms import (
    ROOM,
    agreed,
    append,
    hand_over,
    in_every_order,
    patch,
    put,
    readable,
    room_of,
    said,
    state,
    value,
)


async def test_a_new_device_gets_everything_but_the_owner_key_and_works_alone(mesh):
    """Bob redeemed alice's invite, so only her first device was ever told where he listens."""
    alice, bob = await mesh.friends("alice", "bob")
    await alice.rooms.create(ROOM, ["bob"])
    await patch(alice, put("a", 1))
    read = await chat(bob, "alice", "read")
    await chat(bob, "alice", "unread")
    await until(lambda: len(said(alice, "bob")) == 2)
    await alice.messages.mark_read("bob", up_to=read.id)
    await level(alice, bob)
    await mesh.stop(bob)

    home = mesh.directory / "phone"
    await join_device((await alice.devices.link()).link, home, name="phone")
    phone = await mesh.start("phone")
    await until(
        lambda: phone.rooms.list().items and len(phone.services[Network].dialler.targets) == 2
    )
    await until(lambda: len(said(phone, "bob")) == 2)
    await level(alice, phone)
    await mesh.stop(alice)
    assert phone.address == alice.address and await value(phone) == {"a": 1}
    assert texts(phone.messages.conversation("bob", unread=True)) == ["unread"]
    assert files_holding(home, Home(alice.store.directory).owner().phrase.encode()) == []
    assert sorted((each.this, each.owner_key) for each in phone.devices.list().items) == [
        (False, True),
        (True, False),
    ]
    with pytest.raises(Forbidden, match="owner key"):
        await phone.devices.link()

    bob = await mesh.start("bob")
    await chat(bob, ROOM, "to the room")
    await chat(phone, "bob", "from the phone")
    await until(lambda: said(phone) == ["to the room"] and len(said(bob, "alice")) == 3)
    assert bob.messages.conversation("alice").items[-1].author == alice.address


async def test_a_link_works_once_briefly_and_only_in_a_new_home(mesh):
    alice = await mesh.start("alice")
    link = (await alice.devices.link(owner_key=True)).link
    with pytest.raises(Conflict, match="new home"):
        await join_device(link, alice.store.directory)
    with pytest.raises(Invalid, match="kith add"):
        await join_device((await alice.contacts.invite()).link, mesh.directory / "a")
    stolen = (await alice.contacts.invite()).link.replace("/invite/", "/device/")
    await join_device(link, mesh.directory / "a")
    assert Home(mesh.directory / "a").owner().address == alice.address
    late, real = (await alice.devices.link()).link, alice.store.now_ns
    alice.store.now_ns = lambda: real() + 16 * 60 * 10**9
    for refused in (link, stolen, late):
        with pytest.raises(Forbidden):
            await join_device(refused, mesh.directory / "b")
    link = (await alice.devices.link()).link
    await mesh.stop(alice)
    with pytest.raises(Unavailable, match="kith up"):
        await join_device(link, mesh.directory / "b")
    assert Home(mesh.directory / "b").is_blank


async def test_revoking_keeps_its_history_and_voids_the_thiefs_writes_in_every_order(tmp_path):
    """laptop  -------------- revokes the phone
    phone   honest writes -- t1 -- t2, and removes bob, and writes to olive
    bob                       \\-- b1
    """
    async with room_of("alice", "bob", "olive", "alice/phone") as mesh:
        laptop, bob, olive, phone = mesh.nodes
        for to in (ROOM, "bob", "olive"):
            await chat(phone, to, "honest")
        await patch(phone, append("list", "honest"))
        await phone.contacts.update("bob", alias="bobby")
        await mesh.settle()
        mesh.partition(laptop, olive)
        assert (await laptop.devices.revoke("phone")).revoked
        for to in (ROOM, "bobby", "olive"):
            await chat(phone, to, "thief")
        await phone.contacts.update("olive", trust="blocked")
        await patch(phone, append("list", "t1"))
        await mesh.settle()
        await patch(bob, append("list", "b1"))
        await patch(phone, put("t2", True))
        await phone.rooms.remove(ROOM, "bobby")
        await mesh.settle()
        assert (bob.rooms.get(ROOM).state, said(bob, "alice")) == ("removed", ["honest", "thief"])

        mesh.partition(olive)
        await mesh.settle()
        await hand_over(phone, laptop)
        end = await agreed(laptop, bob)
        assert end["doc"].value == {"list": ["honest", "t1", "b1"]}
        assert len(end["members"][0]) == 3
        assert said(bob) == said(bob, "alice") == said(laptop, "bobby") == ["honest"]
        assert laptop.contacts.get("olive").trust == "direct"
        assert phone.status().revoked and not phone.services[Network].replicator.sessions
        with pytest.raises(Forbidden, match="revoked"):
            await chat(phone, "self", "more")
        async for witness in in_every_order(olive, [laptop, phone], tmp_path, random.Random(3)):
            assert (await state(witness), said(witness, "alice")) == (end, ["honest"])
        cursor = laptop.services[News].cursor
        await laptop.logs.rebuild()
        assert (await state(laptop), laptop.services[News].cursor) == (end, cursor)


async def test_a_revoked_device_cannot_decrypt_what_comes_after_even_with_every_entry():
    async with room_of("alice", "bob", "alice/phone", "alice/tablet") as mesh:
        laptop, bob, phone, tablet = mesh.nodes
        await chat(bob, "alice", "before")
        await mesh.settle()
        mesh.partition(phone)
        await laptop.devices.revoke("phone")
        await mesh.settle()
        for node, peer in ((laptop, "bob"), (tablet, "self"), (bob, "alice")):
            await chat(node, peer, "secret")
            await chat(node, ROOM, "secret")
            await patch(node, put(peer, "secret"))
        await mesh.settle()
        for node in (laptop, bob):
            await hand_over(node, phone)
        assert readable(phone, b"before") and not readable(phone, b"secret")
        assert said(tablet, "bob") == ["before", "secret", "secret"]


async def test_one_who_has_the_new_key_and_not_the_revocation_does_not_pass_it_on():
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        laptop, bob, phone = mesh.nodes
        mesh.partition(laptop)
        await laptop.devices.revoke("phone")
        await chat(laptop, "bob", "secret")
        run = Run(laptop.store.logs.own, Channel.between(laptop.address, bob.address).id)
        await copy(laptop.store.logs, bob.store.logs, run)
        await mesh.settle()
        assert said(bob, "alice") == ["secret"] and not readable(phone, b"secret")


async def test_a_revoked_device_that_does_not_listen_is_served_and_believed_in_nothing():
    async with room_of("alice", "bob", "alice/phone") as mesh:
        laptop, bob, phone = mesh.nodes
        mesh.partition(phone)
        await laptop.devices.revoke("phone")
        await mesh.settle()
        await chat(bob, ROOM, "after")
        await chat(phone, "bob", "thief")
        phone.store.logs.queue_batch = lambda *_: phone.store.logs._queue(lambda _: None, 0)
        before = {
            run: bob.store.logs.head(run) for run in phone.store.logs.runs_of(phone.store.logs.own)
        }
        mesh.partition(laptop)
        mesh._connect()
        session = await until(
            lambda: bob.services[Network].replicator.session(phone.store.logs.own)
        )
        await until(lambda: session.idle or session.ahead)
        assert {run.channel for run in session.shared} == {Channel.public(laptop.address).id}
        assert set(session.shared.values()) == {(0, 0)}
        assert {run: bob.store.logs.head(run) for run in before} == before
        assert laptop.address not in bob.services[Network].online()


async def test_a_cut_made_too_early_can_be_raised():
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        laptop, bob, phone = mesh.nodes
        mesh.partition(laptop)
        await chat(phone, "bob", "honest, but the laptop never saw it")
        await mesh.settle()
        await laptop.devices.revoke("phone")
        mesh.partition(phone)
        await mesh.settle()
        assert said(bob, "alice") == []
        assert max(each.void for each in laptop.devices.list().items) > 0
        with pytest.raises(Conflict, match="keep-later"):
            await laptop.devices.revoke("phone")
        assert (await laptop.devices.revoke("phone", keep_later=True)).void == 0
        await mesh.settle()
        assert said(bob, "alice") == said(laptop, "bob") == ["honest, but the laptop never saw it"]


async def test_the_device_with_the_owner_key_is_revoked_by_the_phrase_and_its_rooms_live_on():
    async with room_of("alice", "bob", "alice/phone") as mesh:
        laptop, bob, phone = mesh.nodes
        key = laptop.identity.get().device
        mesh.partition(laptop)
        with pytest.raises(Forbidden, match="phrase"):
            await phone.devices.revoke(key)
        with pytest.raises(Invalid, match="another identity"):
            await phone.devices.revoke(key, phrase=Home(bob.store.directory).owner().phrase)
        with pytest.raises(Invalid, match="this very device"):
            await phone.devices.revoke("phone")
        await phone.devices.revoke(key, phrase=Home(laptop.store.directory).owner().phrase)
        await chat(phone, ROOM, "still here")
        await mesh.settle()
        assert said(bob) == ["still here"] and len((await agreed(phone, bob))["members"][0]) == 2


async def test_what_a_thief_erases_comes_back_from_whoever_still_has_it():
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        laptop, bob, phone = mesh.nodes
        sent = await chat(laptop, "bob", "precious")
        await mesh.settle()
        mesh.partition(laptop)
        await laptop.devices.revoke("phone")
        await phone.messages.erase(sent.id)
        await mesh.settle()
        assert said(bob, "alice") == [None]
        mesh.heal()
        await mesh.settle()
        assert said(laptop, "bob") == said(bob, "alice") == ["precious"]


async def test_a_revocation_names_no_channel():
    async with room_of("alice", "bob", "alice/phone") as mesh:
        laptop, _, phone = mesh.nodes
        for to in (ROOM, "bob"):
            await chat(phone, to, "hello")
        await mesh.settle()
        await laptop.devices.revoke("phone")
        logs = laptop.store.logs
        *_, last = logs.read(Run(logs.own, Channel.public(laptop.address).id))
        assert last.payload[1] == payloads.Form.REVOCATION
        assert not any(run.channel in last.payload for run in logs.heads)

"""A change to one room does no work for the others."""

from kithmesh.api.testing import open_mesh
from kithmesh.features.core.access import Access
from kithmesh.features.core.peers import Peers
from kithmesh.features.core.rooms import id_of, known
from kithmesh.store import Run
from kithmesh.store.channels import chat_of, is_room, room_of
from kithmesh.store.resealing import Resealing

from ..mesh import chat
from ..rooms import check_known_rooms, said


def noting(monkeypatch, owner, name, channel_in, seen):
    def note(*given):
        seen.add(channel_in(*given))
        return real(*given)

    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, note)


async def test_making_and_changing_a_room_looks_at_no_other(monkeypatch):
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        for name in ("one", "two", "three"):
            await alice.rooms.create(name, ["bob", "carol"])
        await mesh.settle()
        seen = set()
        noting(monkeypatch, known, "read_room", lambda *given: given[3], seen)
        noting(monkeypatch, Access, "quota", lambda *given: given[2].channel, seen)
        noting(monkeypatch, Resealing, "_draft", lambda *given: given[1], seen)
        room = await alice.rooms.create("new", ["bob"])
        await chat(alice, "new", "hello")
        await mesh.settle()
        await alice.rooms.invite("new", "carol")
        await alice.rooms.appoint("new", "bob")
        await mesh.settle()
        assert said(bob, "new") == said(carol, "new") == ["hello"]
        assert {room_of(each) for each in seen if is_room(each)} == {id_of(room.id)}
        for node in mesh.nodes:
            check_known_rooms(node)


async def test_going_out_of_a_room_and_back_looks_at_no_other_and_ends_no_connection(monkeypatch):
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        for name in ("one", "two", "three"):
            await alice.rooms.create(name, ["bob", "carol"])
        await chat(alice, "one", "before")
        await mesh.settle()
        room, seen = id_of(alice.rooms.get("one").id), set()
        greetings = [node.services[Peers].greetings for node in mesh.nodes]
        noting(monkeypatch, Access, "quota", lambda *given: given[2].channel, seen)
        noting(monkeypatch, Resealing, "_draft", lambda *given: given[1], seen)
        await alice.rooms.remove("one", "bob")
        await carol.rooms.leave("one")
        await mesh.settle()
        await chat(alice, "one", "alone")
        await mesh.settle()
        hers = Run(alice.store.logs.own, chat_of(room))
        for node in (bob, carol):
            assert node.store.logs.head(hers).count < alice.store.logs.head(hers).count
        assert (bob.rooms.get("one").state, carol.rooms.get("one").state) == ("removed", "left")

        await alice.rooms.invite("one", "bob")
        await mesh.settle()
        await chat(bob, "one", "back")
        await mesh.settle()
        assert said(alice, "one") == said(bob, "one") == ["before", "alone", "back"]
        assert said(carol, "one") == ["before"]
        assert {room_of(each) for each in seen if is_room(each)} == {room}
        assert [node.services[Peers].greetings for node in mesh.nodes] == greetings
        for node in mesh.nodes:
            check_known_rooms(node)


async def test_meeting_someone_looks_at_no_room_that_they_are_not_in(monkeypatch):
    async with open_mesh("alice", "bob") as mesh:
        alice, seen = mesh["alice"], set()
        await alice.rooms.create("one", ["bob"])
        for name in ("carol", "dave"):
            other = await mesh.add(name, contact=False)
            await alice.contacts.add((await other.contacts.invite()).link, name)
            await chat(alice, name, "hello")
            await mesh.settle()
            assert said(other, alice.address) == ["hello"]
            if name == "carol":  # the first certificate since a start has all looked over
                noting(monkeypatch, Access, "ceiling", lambda *given: given[2].channel, seen)
                noting(monkeypatch, Resealing, "_draft", lambda *given: given[1], seen)
        assert seen and not any(map(is_room, seen))
        check_known_rooms(alice)


async def test_changing_the_book_looks_at_no_room_and_still_takes_effect(monkeypatch):
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.rooms.create("one", ["bob"])
        await mesh.settle()
        seen = set()
        noting(monkeypatch, Access, "quota", lambda *given: given[2].channel, seen)
        await alice.contacts.invite()
        await alice.contacts.update("bob", alias="robert")
        await alice.follows.follow_topic("plums")
        await mesh.settle()
        assert seen and not any(map(is_room, seen))
        await alice.contacts.update("robert", trust="blocked")
        await chat(alice, "one", "not for him")
        await mesh.settle()
        assert said(bob, "one") == []


async def test_rooms_that_two_devices_made_apart_are_known_to_both():
    # phone:  a1 ------ a2
    # laptop:      b1          b1 comes to the phone late, between the two that it has read
    async with open_mesh("alice", "alice/laptop") as mesh:
        phone, laptop = mesh.nodes
        mesh.partition(phone)
        for node, name in ((phone, "a1"), (laptop, "b1"), (phone, "a2")):
            await node.rooms.create(name)
        mesh.heal()
        await mesh.settle()
        for node in mesh.nodes:
            assert [room.name for room in node.rooms.list().items] == ["a1", "a2", "b1"]
            check_known_rooms(node)

"""The signalling of calls. The lab has their sound."""

import pytest

from kithmesh.api import Conflict, Forbidden
from kithmesh.api.testing import open_mesh
from kithmesh.features.chat.calls import Calls, calls

from ..helpers import until


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(calls, "_AGAIN_SECONDS", 0.05)


async def reaches(node, call, state):
    await until(
        lambda: (now := node.services[Calls].latest) and (now.id, now.state) == (call.id, state)
    )
    return node.services[Calls].latest


async def records(node, other, count):
    def found():
        said = node.messages.conversation(other).items
        return len(said) == count and [(each.type, each.body["outcome"]) for each in said]

    return await until(found)


async def test_the_first_device_to_accept_has_the_call_and_only_its_record_is_logged():
    async with open_mesh("alice", "bob", "bob/phone", "carol") as mesh:
        alice, bob, phone, carol = mesh.nodes
        call = alice.calls.start("bob", "her offer")
        for device in (bob, phone):
            assert (await reaches(device, call, "ringing")).sdp == "her offer"
        with pytest.raises(Conflict):
            alice.calls.start("carol", "another")
        await phone.calls.accept(call.id, "his answer")
        assert (await reaches(alice, call, "active")).sdp == "his answer"
        assert (await reaches(bob, call, "ended")).outcome == "elsewhere"

        second = carol.calls.start("alice", "offer")
        assert (await reaches(carol, second, "ended")).outcome == "busy"
        assert await records(alice, "carol", 1) == [("call", "busy")]
        phone.calls.hang_up(call.id)
        assert await records(bob, "alice", 1) == [("call", "answered")]
        await mesh.settle()
        for node in mesh.nodes:
            with node.store.read() as snapshot:
                events = snapshot.timeline.many(each.id for each in snapshot.timeline.arrivals())
            assert events and not [
                e for e in events if b"her offer" in e.content or b"his answer" in e.content
            ]


async def test_rejecting_missing_and_a_page_that_falls_silent(monkeypatch):
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await reaches(bob, call := alice.calls.start("bob", "offer"), "ringing")
        bob.calls.hang_up(call.id)
        assert (await reaches(alice, call, "ended")).outcome == "rejected"

        mesh.partition(bob)
        call = alice.calls.start("bob", "offer")
        mesh.heal()
        await reaches(bob, call, "ringing")
        assert calls.RING_SECONDS == 60
        with monkeypatch.context() as patch:
            patch.setattr(calls, "RING_SECONDS", 0.2)
            for node in (alice, bob):
                assert (await reaches(node, call, "ended")).outcome == "missed"
        with pytest.raises(Conflict):
            await bob.calls.accept(call.id, "too late")

        await reaches(bob, call := alice.calls.start("bob", "offer"), "ringing")
        await bob.calls.accept(call.id, "answer")
        monkeypatch.setattr(calls, "SILENCE_SECONDS", 0.2)
        assert [outcome for _, outcome in await records(bob, "alice", 3)] == [
            "rejected",
            "missed",
            "answered",
        ]


async def test_only_a_direct_contact_can_ring(monkeypatch):
    monkeypatch.setattr(calls, "RING_SECONDS", 0.5)
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await bob.contacts.update("alice", trust="referred")
        await mesh.settle()
        with pytest.raises(Forbidden):
            bob.calls.start("alice", "offer")
        assert (
            await reaches(alice, alice.calls.start("bob", "offer"), "ended")
        ).outcome == "missed"
        assert bob.services[Calls].latest is None


@pytest.mark.slow
def test_servers_are_named_from_the_command_line(person):
    alice = person("alice").up()
    assert "No servers" in alice.says("voice", "list")
    assert "credential" in alice.fails("voice", "add", "turn:relay.example:3478")
    assert "url" in alice.fails("voice", "add", "https://relay.example")
    alice.says("voice", "add", "stun:stun.example:3478")
    alice.says("voice", "add", "turn:relay.example:3478", "--user", "a", input="\ufeffpass\r\n")
    alice.says("voice", "remove", "stun:stun.example:3478")
    kept = {"url": "turn:relay.example:3478", "username": "a", "credential": "pass"}
    assert alice.get("/voice/servers") == {"servers": [kept]}


async def test_a_rejection_arrives_after_a_break_in_the_connection():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await reaches(bob, call := alice.calls.start("bob", "offer"), "ringing")
        mesh.partition(bob)
        await mesh.settle()
        bob.calls.hang_up(call.id)
        await mesh.settle()
        mesh.heal()
        assert (await reaches(alice, call, "ended")).outcome == "rejected"

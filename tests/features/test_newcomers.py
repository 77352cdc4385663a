"""A newcomer reads a long history while it arrives, although their keys are at its end."""

from contextlib import asynccontextmanager
from itertools import pairwise

import pytest

from kithmesh.api import NewEvent, Outgoing
from kithmesh.api.testing import open_mesh
from kithmesh.base import cbor
from kithmesh.features.core import early_keys
from kithmesh.features.core.peers import Peers
from kithmesh.store import Run
from kithmesh.store.channels import Keyring
from kithmesh.store.projections import engine, pace
from kithmesh.sync.flow import Flow

from ..helpers import copy, until
from ..rooms import ROOM, channels, said

HISTORY, PART = 600, 200


@asynccontextmanager
async def with_history(*, shared=True):
    """Alice's room, before bob or carol is in it."""
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice = mesh.nodes[0]
        await alice.rooms.create(ROOM, shared_history=shared)
        await alice.projections.declare("count", {"stream": "notes", "kind": "count"})
        await mesh.nodes[1].projections.declare("count", {"stream": "notes", "kind": "count"})
        notes = [NewEvent(type="add", body=number) for number in range(HISTORY)]
        await alice.streams.append_batch("notes", notes, in_=ROOM)
        chats = [Outgoing(to=ROOM, type="chat", body={"text": "early"})] * HISTORY
        await alice.messages.send_batch(chats)
        await mesh.settle()
        yield mesh


async def counted(node):
    rows = (await node.projections.query("count", in_=ROOM)).items
    return rows[0].value if rows else 0


def stall_after_a_part(monkeypatch):
    monkeypatch.setattr(early_keys, "_FAR_BEHIND", PART)
    monkeypatch.setattr(Flow, "backlog", property(lambda f: min(f._servable, PART) - f._sent))


async def test_rows_show_when_only_a_part_of_the_room_has_come(monkeypatch):
    async with with_history() as mesh:
        alice, bob, _ = mesh.nodes
        with monkeypatch.context() as patch:
            stall_after_a_part(patch)
            await alice.rooms.invite(ROOM, "bob")
            await until(lambda: bob.rooms.list(state="all").items)
            await until(lambda: bob.rooms.get(ROOM).creator and said(bob))
            await until(lambda: not bob.store.engine.unused()[0])
            assert 0 < await counted(bob) <= PART
            assert len(said(bob)) <= PART
        mesh.partition(bob)
        await until(lambda: not bob.services[Peers].sessions)
        await bob.store.rebuild()
        assert 0 < await counted(bob) <= PART
        mesh.heal()
        await mesh.settle()
        assert (await counted(bob), len(said(bob))) == (HISTORY, HISTORY)


async def test_asking_gets_no_key_that_the_asker_may_not_have():
    async def given(asker, channel):
        with alice.store.read() as snapshot:
            first = [key for key in Keyring(snapshot.txn).held(channel) if key.id in early]
        question = cbor.encode([channel, [[key.writer, key.id] for key in first]])
        questions = asker.services[Peers].questions_to(alice.store.logs.own)
        return await questions.ask(early_keys.TOPIC, question) is not None

    async with with_history(shared=False) as mesh:
        alice, bob, carol = mesh.nodes
        room, chat = channels(alice)
        with alice.store.read() as snapshot:
            early = {key.id for each in (room, chat) for key in Keyring(snapshot.txn).held(each)}
        await alice.rooms.invite(ROOM, "bob")
        await mesh.settle()
        assert [await given(bob, room), await given(bob, chat)] == [True, False]
        assert not await given(carol, room)
        await alice.rooms.remove(ROOM, "bob")
        await mesh.settle()
        assert not await given(bob, room)


@pytest.mark.parametrize("is_key_late", [False, True])
async def test_a_stored_history_shows_step_by_step(is_key_late, monkeypatch):
    def note(_):
        with bob.store.read() as snapshot:
            shown.append(snapshot.timeline.streams.positions(room).get("notes", 0))

    monkeypatch.setattr(engine, "STEP_WORK", 100)
    monkeypatch.setattr(pace, "_QUIET_SECONDS", 0)  # or the writes below would bring slices
    async with with_history() as mesh:
        alice, bob, _ = mesh.nodes
        mesh.partition(bob)
        await alice.rooms.invite(ROOM, "bob")
        await mesh.settle()
        room, shown = channels(alice)[0], [0]
        run = Run(alice.store.logs.own, room)
        if is_key_late:
            await copy(alice.store.logs, bob.store.logs, run, HISTORY)
            await bob.store.settle()
        with bob.store.engine.listeners.during(note):
            await copy(alice.store.logs, bob.store.logs, run)
            await bob.store.settle()
        assert shown[-1] == HISTORY
        assert max(after - before for before, after in pairwise(shown)) <= 200
        assert is_key_late or shown[2] > 0
        assert bob.store.engine.unused() == (0, 0)

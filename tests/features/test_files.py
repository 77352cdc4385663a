import os
import random

import pytest
import trio
import trio.lowlevel

from kithmesh.api import Attached, Conflict, Invalid, NotFound, TooLarge, Unavailable
from kithmesh.api.testing import open_mesh
from kithmesh.base import cbor
from kithmesh.features.core.files import downloads, transfer
from kithmesh.features.core.files.transfer import CHUNK
from kithmesh.features.network.connections import Network
from kithmesh.store.blobs import CHUNK_BYTES

from ..helpers import files_holding, flip, until
from ..mesh import chat, texts
from ..rooms import ROOM, admit, room_of, said


@pytest.fixture(autouse=True)
def small_means_one_chunk(monkeypatch):
    monkeypatch.setattr(downloads, "AUTO_BYTES", CHUNK_BYTES)


def large(chunks=20):
    return random.Random(0).randbytes(chunks * CHUNK_BYTES + 5)


async def send(node, to, data, name="data.bin"):
    file = await node.files.add(data, name=name)
    return file, await chat(node, to, "", attachments=[file])


async def read(node, file, *span, **options):
    return b"".join([piece async for piece in node.files.read(file, *span, **options)])


def counting(node, before=None):
    """The chunks that the node is asked for. `before` is told how many so far."""
    answerers, asked = node.services[Network].replicator.answerers, []
    serve = answerers[CHUNK]

    async def answer(peer, body):
        if before:
            await before(len(asked))
        asked.append(cbor.decode(body)[1])
        return await serve(peer, body)

    answerers[CHUNK] = answer
    return asked


def stalling(after, gate):
    async def stall(served):
        if served >= after:
            await gate.wait()

    return stall


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES])
async def test_a_small_file_from_a_contact_arrives_by_itself(size):
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        alice, bob, phone = mesh.nodes
        data = (b"plain words " * CHUNK_BYTES)[:size]
        file, _ = await send(alice, "bob", data, "voice note.ogg")
        await mesh.settle()
        mesh.partition(*mesh.nodes)
        (message,) = (await bob.messages.search("voice")).items
        assert message.attachments == [file] and (file.size, file.type) == (size, "audio/ogg")
        assert await read(bob, file.id[:8]) == await read(phone, file) == data
        assert files_holding(bob.store.directory, b"plain words") == []


async def test_a_large_file_or_a_strangers_waits_to_be_asked_for():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        carol, stranger = await admit(mesh, alice, "carol"), await mesh.add("s", contact=False)
        await stranger.contacts.add(bob.identity.get().card, "bob")
        sent = [(alice, ROOM, large()), (carol, ROOM, b"a member's"), (stranger, "bob", b"spam")]
        listed = [(await send(*each))[0] for each in sent]
        await mesh.settle()
        assert [each.state for each in bob.files.list().items] == ["absent"] * 3
        assert [await read(bob, file) for file in listed] == [data for _, _, data in sent]


async def test_a_file_comes_from_any_member_who_has_it_and_goes_to_no_one_else():
    async with room_of("alice", "bob", "carol", "mallory") as mesh:
        alice, bob, carol, mallory = mesh.nodes
        dave = await mesh.add("dave")
        file, _ = await send(alice, ROOM, large())
        await mesh.settle()
        await alice.rooms.remove(ROOM, "mallory")
        await mesh.settle()
        mesh.partition(alice)
        with pytest.raises(Unavailable):
            await read(carol, file, wait=0)
        mesh.wire(("alice", "bob"), ("bob", "carol"), ("bob", "mallory"), ("bob", "dave"))
        mesh.heal()
        await bob.files.fetch(file)
        await mesh.settle()
        assert carol.files.get(file).state == "held" and await read(carol, file) == large()
        with pytest.raises(Unavailable):
            await read(mallory, file, wait=0)
        (questions,) = dave.services[Network].replicator.questions
        assert await questions.ask(CHUNK, cbor.encode([bytes.fromhex(file.id), 0])) is None


async def test_a_transfer_resumes_after_a_restart_and_chat_passes_it():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        file, _ = await send(alice, "bob", large(40))
        await mesh.settle()
        asked = counting(alice, stalling(15, gate := trio.Event()))
        await bob.files.fetch(file)
        await until(lambda: bob.files.get(file).received == 15 * CHUNK_BYTES)
        await chat(alice, "bob", "meanwhile")
        await until(lambda: "meanwhile" in said(bob, "alice"))
        assert bob.files.get(file).state == "fetching"
        bob = await mesh.restart(bob)
        gate.set()
        await mesh.settle()
        assert sorted(asked) == list(range(41))
        assert bob.files.get(file).state == "held" and await read(bob, file) == large(40)


async def test_a_range_is_fetched_first_and_read_before_the_rest_has_come():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        data = large(100)
        file, _ = await send(alice, "bob", data)
        await mesh.settle()
        counting(alice, stalling(20, trio.Event()))
        start = 90 * CHUNK_BYTES - 3
        assert await read(bob, file, start, start + 10) == data[start : start + 10]
        assert bob.files.get(file).received < len(data) / 2


async def test_a_bad_chunk_is_refused_and_fetched_from_another():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        file, _ = await send(alice, ROOM, large())
        await mesh.settle()
        await read(mallory, file)
        answerers = mallory.services[Network].replicator.answerers
        serve = answerers[CHUNK]

        async def spoil(peer, body):
            return flip(await serve(peer, body), 7)

        answerers[CHUNK] = spoil
        mesh.partition(alice)
        with pytest.raises(Unavailable):
            await read(bob, file, wait=0)
        assert bob.files.get(file).received == 0
        mesh.heal()
        assert await read(bob, file) == large()


async def test_the_quota_bounds_what_is_fetched_and_unasked_files_leave_room():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await bob.files.set_quota(8 * CHUNK_BYTES)
        small = [(await send(alice, "bob", os.urandom(CHUNK_BYTES)))[0] for _ in range(3)]
        file, _ = await send(alice, "bob", large(6))
        await bob.files.add(large(10))
        await mesh.settle()
        assert bob.files.space().used == 2 * CHUNK_BYTES
        with pytest.raises(TooLarge, match="quota"):
            await bob.files.fetch(file)
        for each in small:
            await bob.files.drop(each)
        assert await read(bob, file) == large(6)


async def test_one_file_sent_twice_is_kept_once_until_both_messages_are_erased():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        (file, first), (same, second) = [await send(alice, "bob", b"x", name) for name in "ab"]
        assert file.id == same.id != (await bob.files.add(b"x")).id
        for message, left in ((first, 1), (second, 0)):
            await mesh.settle()
            await alice.messages.erase(message.id)
            await mesh.settle()
            for node in mesh.nodes:
                assert len(list(node.store.directory.glob(f"files/{file.id}*"))) == left
        with pytest.raises(NotFound):
            bob.files.get(file)


async def test_only_a_file_that_is_here_can_be_attached_and_a_retry_is_one_message():
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        file, _ = await send(alice, "bob", large(2))
        await mesh.settle()
        for refused, error in ((file, Conflict), ("ab" * 32, NotFound)):
            with pytest.raises(error):
                await chat(bob, "carol", "", attachments=[refused])
        with pytest.raises(Invalid, match="media type"):
            await bob.files.add(b"", type="text/html\r\nSet-Cookie: a")
        await read(bob, file)
        renamed = Attached(id=file.id, name="renamed.txt")
        for _ in range(2):
            await chat(bob, "carol", "passed on", attachments=[renamed], idempotency_key="k")
        await mesh.settle()
        assert texts(page := await carol.messages.inbox()) == ["passed on"]
        assert page.items[0].attachments[0].name == "renamed.txt"
        assert await read(carol, file) == large(2)


async def test_a_senders_name_never_chooses_the_place_and_never_overwrites(tmp_path):
    folder = tmp_path / "down" / "loads"
    folder.mkdir(parents=True)
    (folder / "mine.txt").write_text("mine")
    (folder / "link.txt").symlink_to(tmp_path / "target")
    names = ["../../escape", str(tmp_path / "absolute"), "..\\..\\win.ini", "..", ".bashrc", "-rf"]
    names += ["mine.txt", "link.txt", "CON", "a\0b\n\u202ec", "é" * 255, "C:stream", " "]
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        for name in names:
            await send(alice, "bob", name.encode(), name)
        await mesh.settle()
        for name, message in zip(names, (await bob.messages.inbox()).items, strict=True):
            path = await bob.files.save(message.attachments[0], folder)
            assert (path.parent, path.read_bytes()) == (folder, name.encode())
            assert path.name.isprintable() and path.name[0] not in ".- "
        with pytest.raises(Conflict):
            await bob.files.save(message.attachments[0], folder / "mine.txt")
    assert (folder / "mine.txt").read_text() == "mine"
    assert len(list(tmp_path.rglob("*"))) == len(names) + 4


async def test_a_silent_peer_does_not_keep_a_file_from_one_who_connects_later(monkeypatch):
    monkeypatch.setattr(transfer, "_PATIENCE_SECONDS", 0.2)
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        file, _ = await send(alice, ROOM, large(2))
        await mesh.settle()
        await read(mallory, file)
        asked = counting(mallory, stalling(1, trio.Event()))
        mesh.partition(alice)
        await until(lambda: len(bob.services[Network].replicator.sessions) == 1)
        await bob.files.fetch(file)
        await until(lambda: asked)
        mesh.heal()
        assert await read(bob, file) == large(2)

"""A mailbox and its tenants heal each other."""

import pytest

from kithmesh.features.network.mailboxes import MailboxHost

from ..damage import GARBLE, flip_at, flip_in
from ..helpers import until
from ..mesh import chat, level
from .healing import CONTENT, healed, holds, payload_in, run_between, send_many, spoil


async def test_a_mailbox_and_its_tenant_heal_each_other(mesh):
    box, alice = await mesh.start("box"), await mesh.start("alice")
    await alice.mailboxes.use((await box.mailboxes.serve()).link)
    await send_many(alice, "self", 20)
    await alice.mailboxes.sync()
    logs, run = alice.store.logs, run_between(alice, alice)
    grant = next(entry.payload for entry in logs.read(run) if not entry.erasable)
    spoil(alice, grant)
    assert not (await alice.logs.verify()).ok
    await healed(alice)

    await mesh.stop(box)
    flip_in(path := box.store.directory / "mailbox" / "logs.mdb", grant, 40, GARBLE)
    await mesh.start("box")
    await until(lambda: grant in path.read_bytes())


@pytest.mark.parametrize("mask", [1, GARBLE], ids=["by itself", "from its author"])
async def test_a_payload_that_the_mailbox_has_freed_is_healed(mesh, mask):
    box, (alice, bob) = await mesh.start("box"), await mesh.friends("alice", "bob")
    await bob.mailboxes.use((await box.mailboxes.serve()).link)
    await until(lambda: alice.mailboxes.list().items)
    await send_many(alice, "bob", 5)
    await level(alice, bob)
    payload = payload_in(bob, run := run_between(alice, bob))
    depot = box.services[MailboxHost]._server
    count = alice.store.logs.head(run).count
    await until(lambda: depot.logs.head(run).count >= count and not payload_in(depot, run))
    alice.network.pause()
    spoil(bob, payload, mask)
    await bob.doctor.repair()
    if mask == GARBLE:
        assert "has yet to come" in (await bob.logs.verify()).damaged[0].problem
        alice.network.resume()
    await healed(bob)
    assert payload_in(bob, run) == payload


async def test_a_mailbox_fetches_a_damaged_file_again_from_its_sender(mesh):
    box, (alice, bob) = await mesh.start("box"), await mesh.friends("alice", "bob")
    await alice.mailboxes.use((await box.mailboxes.serve()).link)
    await until(lambda: bob.mailboxes.list().items)
    await mesh.stop(bob)
    sent = await chat(alice, "bob", "here", attachments=[await alice.files.add(CONTENT)])
    await until(lambda: alice.messages.get(sent.id).state == "held")
    await mesh.stop(box)
    (path,) = (box.store.directory / "mailbox" / "files").iterdir()
    sound = path.read_bytes()
    flip_at(path, 400_000)
    await mesh.start("box")
    await until(lambda: holds(path, sound))

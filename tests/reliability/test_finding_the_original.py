"""A restored home meets its original where it can, and a takeover arrives where it cannot."""

import pytest

from kithmesh.api import Conflict
from kithmesh.base.errors import Unavailable
from kithmesh.features.agents.agents import Agents
from kithmesh.features.network.connections import Network
from kithmesh.features.network.connections.directions import DIRECTIONS

from ..helpers import until
from ..mesh import chat, level, texts
from ..rooms import said
from .test_backups import backup_of
from .test_trying_a_backup import tried


def met(*nodes):
    return all(sum(each.connected for each in node.devices.list().items) == 1 for node in nodes)


@pytest.mark.parametrize("backup", ["has its address", "has only its settings"])
async def test_a_restored_home_finds_its_original_with_no_contact(mesh, monkeypatch, backup):
    if backup == "has only its settings":
        monkeypatch.setattr(Network, "_note_own", lambda _: None)
    alice = await mesh.start("alice")
    await until(lambda: alice.status().settled)
    trial = await tried(mesh, alice, await backup_of(alice))
    await until(lambda: met(alice, trial))
    with pytest.raises(Conflict, match="is running"):
        await trial.devices.take_over()


async def test_a_contact_tells_where_an_original_has_moved_and_of_nobody_else(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    carol = await mesh.start("carol")
    await carol.contacts.add((await bob.contacts.invite()).link, "bob")
    file = await backup_of(alice)
    await mesh.stop(alice)
    # The trial takes the backup's port, so the original must move.
    trial = await tried(mesh, alice, file)
    alice = await mesh.start("alice")
    await until(lambda: met(alice, trial))

    await until(lambda: carol.contacts.get("bob").state == "accepted")
    await level(carol, bob)
    (questions,) = await carol.services[Network].questions_to(bob.address)
    assert await questions.ask(DIRECTIONS, b"") == b"\x80"  # an empty list


@pytest.mark.parametrize("through", ["a contact", "a mailbox"])
async def test_a_takeover_reaches_an_original_that_cannot_be_dialled(mesh, monkeypatch, through):
    alice, bob = await mesh.friends("alice", "bob")
    dial = Network._dial

    async def apart(self, key, device, endpoint):
        if self._contacts.people.devices.get(device) == self._store.me:
            raise Unavailable("no route")
        return await dial(self, key, device, endpoint)

    monkeypatch.setattr(Network, "_dial", apart)
    await alice.agents.add("shop", chat=["*"])
    if through == "a mailbox":
        box = await mesh.start("box")
        await alice.mailboxes.use((await box.mailboxes.serve()).link)
        await until(lambda: alice.mailboxes.list().items[0].state != "pending")
    file = await backup_of(alice)
    await mesh.stop(alice)
    await chat(bob, "alice", "while it was away")

    new = await tried(mesh, alice, file)
    await until(lambda: said(new, "bob"))
    await new.devices.take_over()
    await until(
        lambda: new.services[Agents].roster.here(new.services[Agents].roster.agents.all.values())
    )
    shop = new.services[Agents].acting(new.agents.token("shop").token)
    assert texts(await shop.messages.inbox()) == ["while it was away"]
    if through == "a mailbox":
        await mesh.stop(bob)
        await new.mailboxes.sync()

    alice = await mesh.start("alice")
    await until(lambda: alice.status().standing_by == [new.identity.get().device])
    assert not alice.services[Agents].roster.here(alice.services[Agents].roster.agents.all.values())
    assert not new.status().standing_by


async def test_each_restored_home_has_a_name_to_be_revoked_by(mesh):
    alice = await mesh.start("alice")

    def names():
        return {each.name for each in alice.devices.list().items if not each.this and each.name}

    for number in (1, 2):
        await until(lambda: alice.status().settled)
        await tried(mesh, alice, await backup_of(alice), f"trial{number}")
        await until(lambda number=number: len(names()) == number)
    first = min(names())
    assert first.endswith("-restored")
    assert (await alice.devices.revoke(first)).revoked


@pytest.mark.slow
def test_a_backup_does_not_claim_to_have_made_the_identity(person, tmp_path):
    alice = person("alice").up()
    assert "Made a new identity" not in alice.run("backup", tmp_path / "backup").stderr

"""What follows giving up damaged entries: what is said, what comes back, and the next backup."""

import pytest

from ..helpers import until
from ..mesh import chat, level
from .healing import payload_in, run_between, said_in, send_many, spoil
from .test_replacing_files import API, contents_of, kith

pytestmark = pytest.mark.slow


async def without_the_third(mesh, alice, bob, **options):
    """Alice's node again, with that message damaged, no views, and Bob out of reach."""
    payload = payload_in(alice, run_between(alice, bob))
    bob.network.pause()
    await mesh.stop(alice)
    spoil(alice, payload)
    (alice.store.directory / "views.mdb").unlink()
    return await mesh.start("alice", **options)


@pytest.mark.parametrize("goes_on", [False, True])
async def test_a_message_that_was_given_up_comes_back_from_a_contact(mesh, goes_on):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", 5)
    await level(alice, bob)
    alice = await without_the_third(mesh, alice, bob)
    (loss,) = (await alice.doctor.repair(give_up=True)).losses
    assert (loss.entries, loss.author, loss.conversation) == (1, alice.address, bob.address)
    assert loss.after
    await until(lambda: said_in(alice, "bob") == said[:2] + said[3:])
    if goes_on:
        await chat(alice, "bob", "later")
        said.append("later")
    bob.network.resume()
    await until(lambda: said_in(alice, "bob") == said_in(bob, "alice") == said)
    await until(lambda: bob.status().given_up == alice.status().former)


async def test_a_message_that_the_views_held_is_not_doubled_by_a_contacts_copy(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", 5)
    await level(alice, bob)
    before = await contents_of(alice)
    bob.network.pause()
    spoil(alice, payload_in(alice, run_between(alice, bob)))
    assert (await alice.doctor.repair(give_up=True)).losses == []
    after = await contents_of(alice)
    assert (after.lacks(before), after.gave_up_part_of(before)) == (None, True)
    bob.network.resume()
    await chat(bob, "alice", "later")
    await until(lambda: said_in(alice, "bob")[-1] == "later")
    await until(lambda: alice.status().settled)
    assert said_in(alice, "bob") == said_in(bob, "alice") == [*said, "later"]


async def test_backups_go_on_and_nothing_is_said_of_a_copy(mesh, tmp_path, caplog):
    alice, bob = await mesh.friends("alice", "bob", api=API)
    await send_many(alice, "bob", 5)
    await level(alice, bob)
    (stick := tmp_path / "stick").mkdir()
    await kith(alice, "backup", stick / "me")
    old = (stick / "me").read_bytes()
    alice = await without_the_third(mesh, alice, bob, api=API)

    said = await kith(alice, "repair", "--give-up")
    assert "Lost: 1 entry by you in the conversation with bob, written after" in said
    for command in ("status", "verify"):
        assert "was damaged and is stopped" in await kith(alice, command)
    assert "two histories" not in str(await alice.doctor.check())
    assert "gave up damaged entries" in caplog.text
    assert "copied" not in caplog.text

    for _ in range(2):
        await kith(alice, "backup", stick / "me")
    assert sorted(path.name for path in stick.iterdir()) == ["me", "me.old"]
    assert (stick / "me.old").read_bytes() == old

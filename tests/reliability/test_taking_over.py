"""A restored or copied home leaves the first machine its duties, until it is told to take over."""

import io
import shutil

import pytest

from kithmesh.api import Call, Conflict, join_device, restore, tool
from kithmesh.crypto import from_did
from kithmesh.features.agents.agents import Agents
from kithmesh.features.agents.tasks import Tools
from kithmesh.features.chat.presence import Presence
from kithmesh.features.home.family import Family
from kithmesh.features.home.phones import Phones, Profile
from kithmesh.features.knowledge.vault import Indexer, Vault
from kithmesh.features.network.mailboxes import MailboxHost

from ..helpers import until
from ..household.helpers import Phone, member, open_up
from ..mesh import chat, level, texts, wait_for
from ..publishing.helpers import feed, fetched
from ..rooms import said
from .test_backups import backup_of, phrase_in, phrase_of

pytestmark = pytest.mark.slow

TOKEN = "a phone's"


@tool
async def where(call: Call):
    return call.node.store.directory.name


async def at_work(mesh):
    """Alice with a duty of each kind, her contact, and a laptop that joins her homes."""
    alice, bob = await mesh.friends("alice", "bob")
    await mesh.stop(alice)
    alice = await mesh.start("alice", tools=[where])
    await alice.vault.use(mesh.directory / "vault")
    await alice.mirrors.add("bob", mesh.directory / "mirror")
    await alice.agents.add("helper", chat=["*"])
    await alice.services[Phones].pair(
        alice.services[Family].invite(Profile(name="kid")), "phone", TOKEN
    )
    await join_device((await alice.devices.link()).link, mesh.directory / "laptop", name="laptop")
    laptop = await mesh.start("laptop")
    await until(lambda: laptop.agents.list().items)
    await level(alice, bob, laptop)
    return alice, bob, laptop


def duties(node):
    roster, offer = node.services[Agents].roster, node.services[Tools].get("where")
    has = {
        "phone": node.services[Phones].visitor(TOKEN),
        "vault": node.status().has_vault,
        "agent": roster.here(roster.agents.all.values()),
        "tool": offer.device == node.identity.get().device,
    }
    return {name for name, is_here in has.items() if is_here}


ALL = {"phone", "vault", "agent", "tool"}


async def restored(mesh, node, name, file=None):
    file = io.BytesIO(file or await backup_of(node))
    await restore(phrase_of(node), mesh.directory / name, file=file)
    return await mesh.start(name, tools=[where])


def offering_devices(node, peer):
    with node.store.read() as snapshot:
        return {
            each.device for each in node.services[Presence].capabilities(snapshot, peer.address)
        }


async def heard(sender, *nodes):
    """Until all that the sender has written has been acted on everywhere."""
    await until(lambda: sender.status().settled)
    mark = (await chat(sender, "self", "mark")).id
    await until(lambda: all(mark in ids(node) for node in nodes))
    await level(sender, *nodes)


def ids(node):
    return [each.id for each in node.messages.conversation("self").items]


async def test_trying_a_backup_changes_nothing_on_the_machine_that_runs(mesh):
    alice, bob, laptop = await at_work(mesh)
    device, trial = alice.identity.get().device, await restored(mesh, alice, "trial")
    await heard(trial, alice, laptop)
    assert (duties(alice), duties(trial)) == (ALL, set())
    assert (await bob.tasks.invoke("alice", "where")).value == "alice"
    # The same mirror again is another one.
    await trial.mirrors.add("bob", mesh.directory / "mirror")
    await heard(trial, alice)
    assert len((await alice.mirrors.list()).items) == 1
    assert (alice.identity.get().device, trial.status().standing_by) == (device, [device])
    await until(lambda: all(each.connected or each.this for each in trial.devices.list().items))
    with pytest.raises(Conflict, match="is running"):
        await trial.devices.take_over()


async def test_trying_a_backup_tells_contacts_of_no_offer_that_has_since_changed(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.tools.offer("old")
    file = await backup_of(alice)
    await alice.tools.withdraw("old")
    await alice.tools.offer("new")
    await until(lambda: [each.name for each in bob.presence.discover().items] == ["new"])
    await mesh.stop(alice)
    await restore(phrase_of(alice), mesh.directory / "trial", file=io.BytesIO(file))
    for word in ("one", "two"):
        await chat(trial := await mesh.start("trial"), "bob", word)
        await until(lambda word=word: word in said(bob, "alice"))
        await level(trial, bob)
        await mesh.stop(trial)
    assert [each.name for each in bob.presence.discover().items] == ["new"]


async def test_a_disk_that_is_put_back_gives_a_former_friend_no_later_post(mesh):
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    for each in (bob, carol):
        await each.follows.follow("alice")
    post = await alice.posts.publish("for both")
    await until(lambda: fetched(bob, post) and fetched(carol, post))
    await mesh.stop(alice)
    shutil.copytree(mesh.directory / "alice", mesh.directory / "disk")
    alice = await mesh.start("alice")
    await alice.contacts.set_rule("carol", "friends", "deny")
    post = await alice.posts.publish("not for carol")
    await until(lambda: fetched(bob, post))
    await mesh.stop(alice)

    alice, dave = await mesh.start("disk"), await mesh.start("dave")
    await until(lambda: alice.status().former and fetched(alice, post))
    await dave.contacts.add((await alice.contacts.invite()).link, "alice")
    await dave.follows.follow("alice")
    await until(lambda: fetched(dave, post))
    last = await alice.posts.publish("last")
    await until(lambda: fetched(bob, last))
    await level(alice, carol)
    assert await feed(carol) == ["for both"]

    # Once the original is given up, that becomes a rule which the owner can see and lift.
    await alice.devices.take_over()
    await until(lambda: alice.contacts.get("carol").rules == {"friends": "deny"})
    await alice.contacts.set_rule("carol", "friends", None)
    await mesh.stop(alice)
    alice = await mesh.start("disk")
    await until(lambda: fetched(carol, last))


async def test_a_mailbox_goes_on_holding_mail_for_the_first_machine(mesh):
    alice, box = await mesh.start("alice"), await mesh.start("box")
    await alice.mailboxes.use((await box.mailboxes.serve()).link)
    await until(lambda: alice.mailboxes.list().items[0].state != "pending")
    file = await backup_of(alice)
    await mesh.stop(alice)
    trial = await restored(mesh, alice, "trial", file)
    registry = box.services[MailboxHost]._server.registry
    await until(lambda: len(registry.parties[from_did(trial.address)].orders) == 2)
    awaited = registry.parties[from_did(trial.address)].devices
    assert {*awaited} == {alice.store.logs.own, trial.store.logs.own}


async def test_taking_over_brings_everything_and_the_old_machine_stands_down(mesh):
    alice, bob, laptop = await at_work(mesh)
    await alice.services[Phones].pair(
        alice.services[Family].invite(Profile(name="thief")), "phone", "stolen"
    )
    file, old = await backup_of(alice), alice.identity.get().device
    await alice.phones.revoke(alice.services[Phones].visitor("stolen").phone)
    await heard(alice, laptop)
    await mesh.stop(alice)
    laptop.network.pause()
    await chat(bob, "alice", "for the agent")

    new = await restored(mesh, alice, "new", file)
    await until(lambda: said(new, "bob"))
    assert [each.device for each in await new.devices.take_over()] == [old]
    assert not await new.devices.take_over()
    await until(lambda: duties(new) == ALL)
    helper = new.services[Agents].acting(new.agents.token("helper").token)
    assert texts(await helper.messages.inbox()) == ["for the agent"]
    await until(lambda: new.services[Indexer].is_open)
    here = new.identity.get().device
    await until(lambda: {each.device for each in bob.presence.discover().items} == {here})
    assert (await bob.tasks.invoke("alice", "where")).value == "new"
    # What was revoked after the backup stays so.
    laptop.network.resume()
    await until(lambda: not new.services[Phones].visitor("stolen"))

    alice = await mesh.start("alice")
    await until(lambda: alice.status().standing_by == [here])
    await alice.vault.use(mesh.directory / "other")
    await heard(alice, new)
    assert (duties(alice), duties(new)) == ({"vault"}, ALL)
    assert new.services[Vault].settings.current.path == str(mesh.directory / "vault")


async def test_the_same_backup_can_take_over_twice_and_any_device_by_name(mesh):
    alice, _, laptop = await at_work(mesh)
    file, node, first = await backup_of(alice), alice, alice.identity.get().device
    for name in ("second", "third"):
        await mesh.stop(node)
        node = await restored(mesh, alice, name, file)
        await heard(laptop, node)
        await node.devices.take_over()
        await heard(node, laptop)
        assert duties(node) == ALL
    await mesh.stop(node)
    await until(lambda: not any(each.connected for each in laptop.devices.list().items))
    await laptop.devices.take_over(first)
    await until(lambda: duties(laptop) == ALL)


@pytest.mark.parametrize(
    "how",
    ["beside it", "while it is stopped", pytest.param("after both wrote", marks=pytest.mark.slow)],
)
async def test_a_copy_leaves_the_original_its_duties(mesh, how):
    alice, bob, laptop = await at_work(mesh)
    device = alice.identity.get().device
    await mesh.stop(alice)
    shutil.copytree(mesh.directory / "alice", mesh.directory / "copy")
    if how == "after both wrote":
        for name in ("alice", "copy"):
            await chat(node := await mesh.start(name, online=False), "bob", name)
            await mesh.stop(node)
    if how != "beside it":
        copy = await mesh.start("copy", tools=[where])
        await heard(copy, laptop)
    alice = await mesh.start("alice", tools=[where])
    if how == "beside it":
        copy = await mesh.start("copy", tools=[where])
    await until(lambda: copy.status().former and (how == "beside it" or alice.status().former))
    await heard(alice, copy, laptop)
    await heard(copy, alice, laptop)
    assert (duties(alice), duties(copy)) == (ALL, set())
    assert (alice.identity.get().device == device) == (how == "beside it")
    # A call that still names the retired key is refused, since it may have run already.
    await until(lambda: offering_devices(bob, alice) == {alice.identity.get().device})
    assert (await bob.tasks.invoke("alice", "where")).value == "alice"


@pytest.mark.parametrize("name", ["alice", pytest.param("renamed", marks=pytest.mark.slow)])
async def test_a_disk_that_is_put_back_keeps_its_duties_unasked(mesh, name):
    alice, _, laptop = await at_work(mesh)
    await mesh.stop(alice)
    shutil.copytree(mesh.directory / "alice", mesh.directory / "disk")
    await heard(alice := await mesh.start("alice"), laptop)
    await mesh.stop(alice)
    shutil.rmtree(mesh.directory / "alice")
    (mesh.directory / "disk").rename(mesh.directory / name)
    alice = await mesh.start(name)
    await until(lambda: alice.status().former and duties(alice) == ALL)
    assert not alice.status().standing_by


def test_a_command_in_a_copy_does_not_reach_the_node_of_the_original(person):
    alice, copy = person("alice").up(), person("copy")
    shutil.copytree(alice.home, copy.home)
    copy.says("send", "self", "chat", '{"text": "only in the copy"}')
    assert not alice.conversation(alice)


def test_after_a_machine_dies_its_phones_and_their_threads_come_back(person, tmp_path):
    alice, new, file = person("alice").up(), person("new"), tmp_path / "backup"
    at = open_up(alice).removeprefix("https://")
    kid = member(alice, "kid")
    bot = kid.post("/family/bots", {"name": "Tutor", "instructions": "Teach"})
    alice.says("backup", file)
    alice.stop()
    assert "kith device take-over" in new.run("restore", file, input=phrase_in(alice)).stderr
    assert "kith device take-over" in new.says("status")
    assert "kith remote on" in new.run("device", "take-over").stderr
    assert "take-over" not in new.up().says("status")
    again = Phone(new, origin=open_up(new, at=at))
    again.http.cookies, again.http.headers = kid.http.cookies, kid.http.headers
    wait_for(lambda: again.get("/family/bots")["items"] == [bot])
    assert new.post("/devices/take-over")["items"] == []


async def test_a_home_that_has_lost_its_device_key_keeps_its_duties(mesh):
    alice, *_ = await at_work(mesh)
    await mesh.stop(alice)
    (mesh.directory / "alice/device.key").unlink()
    for _ in range(2):
        alice = await mesh.start("alice", tools=[where])
        assert duties(alice) == ALL
        assert not (await alice.vault.status()).held
        await mesh.stop(alice)


async def test_doctor_finds_a_damaged_owner_key(mesh):
    node = await mesh.start("node", online=False)
    (mesh.directory / "node/owner.key").write_text("abandon abandon")
    (problem,) = (each for each in (await node.doctor.check()).findings if each.level == "problem")
    assert "owner.key is damaged" in problem.detail

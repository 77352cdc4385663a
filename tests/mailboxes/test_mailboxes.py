"""Whole nodes whose own links lead nowhere, so that all they exchange goes through mailboxes."""

import os
from dataclasses import replace

import pytest
import trio

from kithmesh.api import Client, Skill, join_device, tool
from kithmesh.base.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from kithmesh.base.tasks import background
from kithmesh.crypto import Link, from_did
from kithmesh.crypto.links import Lead
from kithmesh.features.agents.jobs import Jobs
from kithmesh.features.core.identity import Identity
from kithmesh.features.core.rooms import Rooms
from kithmesh.features.network.connections import Network
from kithmesh.features.network.mailboxes import MailboxHost, admission, roster
from kithmesh.store import Channel, Run, Topic
from kithmesh.store.channels import Keyring, chat_of
from kithmesh.store.channels.payloads import Form
from kithmesh.store.log import Draft
from kithmesh.sync import Dialler, dial
from kithmesh.sync.dialler import Target

from ..helpers import files_holding, new_key, until
from ..mesh import chat, texts


@pytest.fixture(autouse=True)
def apart(monkeypatch):
    """No node dials another, and sweeps are frequent."""

    def aim(self, endpoints, aim=Dialler.aim):
        aim(self, endpoints if hasattr(self._replicator, "busy") else {})

    monkeypatch.setattr(Dialler, "aim", aim)
    monkeypatch.setattr("kithmesh.features.network.mailboxes.server._PAUSE_SECONDS", 0.02)
    monkeypatch.setattr("kithmesh.sync.dialler.FIRST_DELAY", 0.02)


def depot(box):
    return box.services[MailboxHost]._server


def said(node, other):
    return texts(node.messages.conversation(getattr(other, "address", None) or other.id))


async def adopt(node, box, **options):
    return await node.mailboxes.use((await box.mailboxes.serve(**options)).link)


async def befriend(host, guest):
    await guest.contacts.add((await host.contacts.invite()).link)
    await until(lambda: guest.contacts.get(host.address).state == "accepted")


async def three(mesh, **options):
    box, alice, bob = [await mesh.start(name) for name in ("box", "alice", "bob")]
    await adopt(alice, box, **options)
    await befriend(alice, bob)
    return box, alice, bob


def direct(author, other):
    return Run(author.store.logs.own, Channel.between(author.address, other.address).id)


def bulk(box, run):
    return sum(len(entry.payload or b"") for entry in depot(box).logs.read(run))


async def test_mail_is_forwarded_live_held_across_a_restart_and_then_freed(mesh):
    box, alice, bob = await three(mesh)
    await chat(alice, bob.address, "live")
    await until(lambda: said(bob, alice) == ["live"])
    await mesh.stop(alice)
    sent, run = await chat(bob, alice.address, long := "x" * 50_000), direct(bob, alice)
    await until(lambda: bob.messages.get(sent.id).state == "held")
    assert box.mailboxes.tenants().items[0].used > 50_000
    with bob.store.read() as snapshot:
        keys = list(Keyring(snapshot.txn).held(run.channel))
    assert keys
    assert not any(files_holding(mesh.directory / "box", key.secret) for key in keys)
    await mesh.stop(bob)
    await mesh.stop(box)

    box, alice = await mesh.start("box"), await mesh.start("alice")
    await until(lambda: said(alice, bob) == ["live", long])
    await until(lambda: box.mailboxes.tenants().items[0].used < 30_000)
    assert bulk(box, run) < 10_000
    assert depot(box).logs.verify() == []
    bob = await mesh.start("bob")
    await until(lambda: bob.messages.get(sent.id).state == "delivered")


async def test_an_erased_message_goes_from_the_mailbox_before_it_is_read(mesh):
    box, alice, bob = await three(mesh)
    await mesh.stop(alice)
    sent = await chat(bob, alice.address, "x" * 50_000)
    await until(lambda: bulk(box, direct(bob, alice)) > 50_000)
    await bob.messages.erase(sent.id)
    await until(lambda: bulk(box, direct(bob, alice)) < 10_000)
    alice = await mesh.start("alice")
    await chat(bob, alice.address, "after")
    await until(lambda: "after" in said(alice, bob))
    assert [text for text in said(alice, bob) if text] == ["after"]


async def test_past_its_quota_mail_waits_with_its_sender_until_room_is_freed(mesh):
    box, alice, bob = await three(mesh, quota=300_000)
    alice.network.pause()
    sent = [await chat(bob, alice.address, f"{n}" * 40_000) for n in range(8)]
    file = await bob.files.add(os.urandom(400_000))
    await chat(bob, alice.address, "too large", attachments=[file])
    await until(lambda: "no room" in (bob.mailboxes.list().items[0].error or ""))
    await until(lambda: bob.messages.get(sent[0].id).state == "held")
    await bob.mailboxes.sync()
    assert bob.messages.get(sent[-1].id).state == "queued"
    assert box.mailboxes.tenants().items[0].used < 170_000
    alice.network.resume()
    await until(lambda: len(said(alice, bob)) == 9)
    assert not list((mesh.directory / "box/mailbox/files").iterdir())


async def test_strangers_get_a_few_small_places_and_cannot_shut_out_the_invited(mesh, monkeypatch):
    monkeypatch.setattr(admission, "MAX_STRANGERS", 1)
    box, alice, one, two, bob = [await mesh.start(n) for n in ("box", "alice", "1", "2", "bob")]
    await adopt(alice, box)
    card, invite = alice.identity.get().card, (await alice.contacts.invite()).link
    await mesh.stop(alice)
    await one.contacts.add(card)
    sent = [await chat(one, alice.address, f"{n}") for n in range(20)]
    await until(lambda: one.messages.get(sent[0].id).state == "held")
    await one.mailboxes.sync()
    assert depot(box).logs.head(direct(one, alice)).count == 12
    # A pass that the tenant did not make is worth nothing.
    link = Link.parse(invite)
    forged = (link.mailboxes[0]._replace(pass_=link.mailboxes[0].pass_[:16] + bytes(16)),)
    await two.contacts.add(str(replace(link, invite=None, mailboxes=forged)))
    await until(lambda: two.mailboxes.list().items[0].state == "refused")
    await bob.contacts.add(invite)
    last = [await chat(bob, alice.address, f"{n}") for n in range(20)][-1]
    await until(lambda: bob.messages.get(last.id).state == "held")
    await mesh.stop(two)

    alice = await mesh.start("alice")
    await until(lambda: bob.messages.get(last.id).state == "delivered")
    await until(lambda: [each.address for each in alice.messages.requests().items] == [one.address])
    await alice.contacts.update(one.address, trust="blocked")
    await until(lambda: not depot(box).logs.runs_of(one.store.logs.own))
    assert depot(box).logs.verify() == []


async def test_a_room_is_served_to_its_members_and_to_nobody_else(mesh):
    box, alice, bob = await three(mesh)
    carol, eve = await mesh.start("carol"), await mesh.start("eve")
    await befriend(alice, carol)
    await adopt(eve, box)
    room = await alice.rooms.create("garden", [bob.address, carol.address])
    await until(lambda: bob.rooms.list().items and carol.rooms.list().items)
    await chat(bob, room.id, "from bob")
    await until(lambda: said(carol, room) == said(alice, room) == ["from bob"])

    # Eve is a tenant who knows the ids, and claims a seat and everyone as her contacts.
    (id,) = alice.services[Rooms].known.rooms
    registry, key, owner = depot(box).registry, eve.store.logs.own, from_did(eve.address)
    everyone = frozenset(from_did(each.address) for each in (alice, bob, carol, eve))
    claims = registry.parties[owner].orders[key]._replace(rooms={id: everyone}, contacts=everyone)
    eve.network.pause()
    depot(box)._admission.enter(key, claims.encode(), set())
    assert {run.log for run in depot(box).logs.heads if registry.may_read(key, run)} == {key}
    assert not registry.may_read(carol.store.logs.own, direct(bob, alice))

    await alice.rooms.remove(room.id, carol.address)
    run = Run(alice.store.logs.own, chat_of(id))
    before = alice.store.logs.head(run).count
    await chat(alice, room.id, "without carol")
    await until(lambda: said(bob, room) == ["from bob", "without carol"])
    assert not registry.may_read(carol.store.logs.own, run)
    assert carol.store.logs.head(run).count <= before


async def test_a_rooms_link_leads_to_a_mailbox_which_gets_back_what_it_freed_for_a_newcomer(mesh):
    box, alice, bob = [await mesh.start(name) for name in ("box", "alice", "bob")]
    await adopt(alice, box)
    room = await alice.rooms.create("garden")
    await chat(alice, room.id, long := "x" * 50_000)
    await bob.rooms.join((await alice.rooms.link(room.id)).link)
    await until(lambda: bob.rooms.list().items and said(bob, room) == [long])
    run = Run(alice.store.logs.own, chat_of(*alice.services[Rooms].known.rooms))
    await until(lambda: bulk(box, run) < 10_000)

    carol = await mesh.start("carol")
    await carol.rooms.join((await alice.rooms.link(room.id)).link)
    await until(lambda: carol.rooms.list().items and said(carol, room) == [long])
    await until(lambda: bulk(box, run) < 10_000)


async def test_a_contacts_new_room_is_held_for_a_tenant_who_sleeps(mesh):
    _, alice, bob = await three(mesh)
    await mesh.stop(alice)
    room = await bob.rooms.create("garden", [alice.address])
    sent = await chat(bob, room.id, "while you slept")
    await until(lambda: bob.messages.get(sent.id).state == "held")
    await mesh.stop(bob)
    alice = await mesh.start("alice")
    await until(lambda: alice.rooms.list().items and said(alice, room) == ["while you slept"])


async def with_phone(mesh, alice):
    await join_device((await alice.devices.link()).link, mesh.directory / "phone", name="phone")
    # A new device knows of no mailbox until it has met the one that linked it.
    phone = await mesh.start("phone")
    meeting = Dialler(phone.services[Network].replicator)
    meeting.targets[alice.store.logs.own] = meeting._unstarted[alice.store.logs.own] = Target(
        alice.services[Identity].endpoints
    )
    async with background() as nursery:
        nursery.start_soon(meeting.run)
        await until(lambda: [each.state for each in phone.mailboxes.list().items] == ["synced"])
    return phone


async def test_unblocking_needs_no_word_from_a_device_that_sleeps(mesh):
    box, alice, bob = await three(mesh)
    phone, owner = await with_phone(mesh, alice), from_did(alice.address)
    await alice.contacts.update(bob.address, trust="blocked")
    await until(lambda: depot(box).registry.parties[owner].orders[phone.store.logs.own].turns)
    assert depot(box).registry.parties[owner].blocked == {from_did(bob.address)}
    await mesh.stop(phone)
    await alice.contacts.update(bob.address, trust="direct")
    await chat(bob, alice.address, "friends again")
    await until(lambda: said(alice, bob) == ["friends again"])


async def test_doctor_says_how_each_mailbox_stands(mesh):
    box, alice, bob = await three(mesh)

    async def found(node):
        findings = (await node.doctor.check()).findings
        return [(f.level, f.detail) for f in findings if f.check in ("mailbox", "peer")]

    where = box.services[Identity].endpoints[0]
    await until(lambda: [each.state for each in bob.mailboxes.list().items] == ["synced"])
    (level, detail), peer = await found(bob)
    assert (level, detail.startswith(f"a contact's at {where} is sync")) == ("ok", True)
    assert peer == ("ok", "away, and their mailbox holds what is sent to them")
    await mesh.stop(box)
    await until(lambda: alice.mailboxes.list().items[0].state == "offline")
    level, detail = (await found(alice))[0]
    assert (level, detail.startswith(f"yours at {where} is offline")) == ("warning", True)


async def test_an_owners_devices_share_self_and_a_revoked_one_is_refused(mesh):
    box, alice, bob = await three(mesh)
    phone = await with_phone(mesh, alice)
    await phone.contacts.update(bob.address, alias="bobby")
    await until(lambda: alice.contacts.get(bob.address).alias == "bobby")
    await chat(bob, alice.address, "to both")
    await until(lambda: said(phone, bob) == said(alice, bob) == ["to both"])

    await alice.devices.revoke("phone")
    await until(lambda: phone.store.logs.own not in {s.peer.device for s in depot(box).sessions})
    await until(lambda: from_did(alice.address) + phone.store.logs.own in depot(box).ledger.revoked)
    await chat(bob, alice.address, "to one")
    await until(lambda: said(alice, bob) == ["to both", "to one"])
    assert said(phone, bob) == ["to both"]


async def test_a_roster_is_updated_and_a_stale_or_forged_one_is_ignored(mesh):
    _, alice, bob = await three(mesh)
    other, stale = await mesh.start("other"), alice.identity.get().card
    (old,), new = alice.mailboxes.list().items, await adopt(alice, other)
    await until(lambda: len(bob.mailboxes.list().items) == 2)
    await alice.mailboxes.drop(old.id)
    await until(lambda: [each.id for each in bob.mailboxes.list().items] == [new.id])
    await bob.contacts.add(stale)
    assert [each.id for each in bob.mailboxes.list().items] == [new.id]

    # Bob writes a roster of his own making into Alice's public channel.
    await bob.store.write(roster.listing(bob.address, from_did(old.id), tuple(old.endpoints)))
    public = Run(bob.store.logs.own, Channel.public(bob.address).id)
    entry = bob.store.logs.read(public)[-1]
    assert entry.payload[1] == Form.ENVELOPE
    await bob.store.logs.append(Draft(Channel.public(alice.address).id, [entry.payload], False))
    await chat(bob, alice.address, "still here")
    await until(lambda: said(alice, bob) == ["still here"])
    for node in (alice, bob):
        with node.store.read() as snapshot:
            assert [*roster.roster_of(snapshot, alice.address)[1]] == [from_did(new.id)]


async def test_links_admit_once_and_an_evicted_owner_leaves_nothing(mesh):
    box, alice, bob = [await mesh.start(n, api="127.0.0.1:0") for n in ("box", "alice", "bob")]

    def use():
        with Client(mesh.directory / "box") as host, Client(mesh.directory / "alice") as client:
            link = host.mailboxes.serve(quota=1 << 20).link
            assert client.mailboxes.use(link).quota == 1 << 20
            assert [each.address for each in host.mailboxes.tenants().items] == [alice.address]
            for bad in (link[:-3], client.identity.get().card):
                with pytest.raises(Invalid):
                    client.mailboxes.use(bad)
            with pytest.raises(Invalid, match="mailbox use"):
                client.contacts.add(link)
            with pytest.raises(Invalid, match="quota"):
                host.mailboxes.serve(quota=0)
            with pytest.raises(NotFound):
                client.mailboxes.drop("nothing")
            return link

    link = await trio.to_thread.run_sync(use)
    with pytest.raises(Forbidden, match="used up"):
        await bob.mailboxes.use(link)
    assert bob.mailboxes.list().items == []
    await box.mailboxes.evict(alice.address)
    await until(lambda: alice.mailboxes.list().items[0].state == "refused")
    assert not depot(box).logs.heads
    assert not depot(box).ledger.orders
    assert (await adopt(alice, box)).state == "synced"


async def test_a_link_whose_row_has_the_four_fields_of_format_1_still_admits(mesh):
    box, alice = await mesh.start("box"), await mesh.start("alice")
    link = Link.parse((await box.mailboxes.serve()).link, "mailbox")
    ledger = depot(box).ledger
    ((digest, ticket),) = ledger.tickets.items()
    ledger.tickets.put(digest, ticket[:4])
    await ledger.save()
    await mesh.stop(box)
    box = await mesh.start("box")
    assert depot(box).ledger.tickets == {digest: ticket._replace(made=0)}
    leads = Link.parse((await box.mailboxes.serve()).link, "mailbox").mailboxes
    assert (await alice.mailboxes.use(str(replace(link, mailboxes=leads)))).state == "synced"


async def test_a_mailbox_that_is_down_is_pending_and_enters_the_roster_later(mesh):
    box, alice = await mesh.start("box"), await mesh.start("alice")
    link = Link.parse((await box.mailboxes.serve()).link, "mailbox")
    box.network.pause()
    assert (await alice.mailboxes.use(str(link))).state == "pending"
    assert not Link.parse(alice.identity.get().card).mailboxes
    box.network.resume()
    await until(lambda: Link.parse(alice.identity.get().card).mailboxes)

    def another(number):
        return str(
            replace(link, mailboxes=(Lead(bytes([number]) * 32, box.services[Identity].endpoints),))
        )

    for number in range(3):
        await alice.mailboxes.use(another(number))
    with pytest.raises(Conflict, match="at most 4"):
        await alice.mailboxes.use(another(3))


async def test_bad_orders_are_refused_and_leave_nothing(mesh):
    box, alice = await mesh.start("box"), await mesh.start("alice")
    await adopt(alice, box)
    (key,), stranger = [from_did(each.id) for each in alice.mailboxes.list().items], new_key()
    saved = dict(depot(box).ledger.orders)
    genuine = saved[from_did(alice.address) + alice.store.logs.own]
    for orders in (genuine, genuine[:-5], b"\2" + genuine[1:], b"", os.urandom(500)):
        connection = await dial(stranger, key, box.services[Identity].endpoints[0])
        await connection.send(orders)
        with pytest.raises(Unavailable):
            await connection.receive()
        await connection.aclose()
    assert depot(box).ledger.orders == saved


async def test_a_job_is_bid_for_and_done_by_two_who_are_never_on_together(mesh):
    @tool(to=[])
    async def shout(title: str, description: str, inputs: dict, files: dict):
        return inputs["text"].upper()

    def has_bid(node):
        with node.store.read() as snapshot:
            topic = Topic(Channel.between(alice.address, bob.address).id, "kith.market")
            return any(event.type == "answer" for event in snapshot.timeline.scan(topic))

    async def shift(name, is_done, **options):
        """A spell online, in which the other is off."""
        node = await mesh.start(name, **options)
        await until(lambda: is_done(node))
        await node.store.settle()
        await node.mailboxes.sync()
        await mesh.stop(node)

    _, alice, bob = await three(mesh)
    await bob.tools.offer("shout", shout.offer)
    await bob.membership.join()
    await bob.membership.offer("shout", Skill(price=1))
    await until(lambda: alice.market.providers().items)
    await mesh.stop(bob)
    tasks = [{"id": "a", "skill": "shout", "inputs": ["text"]}]
    plan = {"title": "t", "budget": 1, "assign": "bid", "inputs": {"text": "hi"}, "tasks": tasks}
    id = (await alice.jobs.run(plan)).id
    await mesh.stop(alice)
    await shift("alice", lambda node: node.services[Jobs].now(id).tasks[0].state == "bidding")
    await shift("bob", has_bid)
    await shift("alice", lambda node: node.services[Jobs].now(id).tasks[0].state == "awarded")
    await shift(
        "bob", lambda node: [t for t in node.tasks.list().items if t.is_over], tools=[shout]
    )
    alice = await mesh.start("alice")
    assert (await alice.jobs.get(id, wait=30)).state == "completed"
    assert (await alice.jobs.report(id)).sections[0].text == "HI"


async def test_resuming_collects_at_once_however_long_the_back_off_has_grown(mesh, monkeypatch):
    _, alice, bob = await three(mesh)
    await alice.mailboxes.sync()
    monkeypatch.setattr("kithmesh.sync.dialler.Backoff.delay", lambda *_: 3600)
    alice.network.pause()
    await chat(bob, alice.address, "while paused")
    await bob.mailboxes.sync()
    alice.network.resume()
    await alice.mailboxes.sync()
    assert said(alice, bob) == ["while paused"]

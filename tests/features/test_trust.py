from io import BytesIO

import pytest

from kithmesh.api import Forbidden, Outgoing
from kithmesh.crypto import Owner
from kithmesh.features.core.access import Credential, access
from kithmesh.features.core.identity import Identity
from kithmesh.features.network.connections import Network
from kithmesh.store import Channel, Draft, Post, Run
from kithmesh.sync import Dialler, Replicator, Share

from ..helpers import until
from ..mesh import chat, level, texts


def waiting(node):
    return {request.address: texts(request.messages) for request in node.messages.requests().items}


async def stranger_to(mesh, host, name):
    stranger = await mesh.start(name)
    await stranger.contacts.add(host.identity.get().card, "host")
    return stranger


async def test_a_strangers_messages_wait_until_accepted_and_then_arrive_once(mesh):
    alice = await mesh.start("alice")
    bob = await stranger_to(mesh, alice, "bob")
    sent = await chat(bob, "host", "may I?")
    await until(lambda: bob.messages.get(sent.id).state == "delivered")
    assert waiting(alice) == {bob.address: ["may I?"]}
    assert bob.contacts.get("host").state == "requested"
    before = await alice.messages.inbox()
    assert before.items == alice.contacts.list().items == alice.messages.recent().items == []
    assert (await alice.messages.search("may")).items == alice.messages.conversations().items == []

    await alice.contacts.accept(bob.address[8:20], "bob")
    after = await alice.messages.inbox(after=before.next)
    assert texts(after) == texts(await alice.messages.inbox()) == ["may I?"]
    assert texts(await alice.messages.search("may")) == ["may I?"]
    assert waiting(alice) == {}
    await until(lambda: bob.contacts.get("host").state == "accepted")


@pytest.mark.parametrize(("size", "taken"), [(10, 10), (6000, 2), (20_000, 0)])
async def test_a_stranger_gets_in_a_few_small_messages_and_loses_none(mesh, size, taken):
    alice = await mesh.start("alice")
    bob = await stranger_to(mesh, alice, "bob")
    await bob.messages.send_batch(
        [Outgoing(to="host", type="chat", body={"text": "x" * size})] * 200
    )
    await until(lambda: bob.address in waiting(alice))
    await level(alice, bob)
    assert len(waiting(alice)[bob.address]) == taken
    await alice.contacts.accept(bob.address)
    await until(lambda: len(alice.messages.conversation(bob.address, limit=1000).items) == 200)


async def test_an_invite_lifts_the_limit_of_a_stranger_who_has_filled_it(mesh):
    alice = await mesh.start("alice")
    bob = await stranger_to(mesh, alice, "bob")
    await bob.messages.send_batch([Outgoing(to="host", type="chat", body={"text": "x"})] * 30)
    await until(lambda: len(waiting(alice).get(bob.address, ())) == 10)
    await bob.contacts.add((await alice.contacts.invite()).link)
    await until(lambda: bob.contacts.get("host").state == "accepted")
    assert len((await alice.messages.inbox()).items) == 30


async def test_strangers_are_limited_all_together_yet_a_guest_gets_in(mesh, monkeypatch):
    monkeypatch.setattr(access, "MAX_STRANGER_LOGS", 3)
    alice = await mesh.start("alice")
    strangers = [await stranger_to(mesh, alice, f"stranger{n}") for n in range(6)]

    def refused():
        return [s for s in strangers if "not taking" in (s.status().peers[0].error or "")]

    await until(lambda: len(waiting(alice)) == 3 == len(refused()))
    assert len(alice.logs.list().items) == 1 + 3
    assert alice.status().requests_full

    guest = await mesh.start("guest")
    await guest.contacts.add((await alice.contacts.invite()).link, "alice")
    await until(lambda: guest.contacts.get("alice").state == "accepted")

    first = set(waiting(alice))
    await alice.contacts.update(min(first), trust="blocked")
    for stranger in strangers:
        stranger.network.resume()
    await until(lambda: set(waiting(alice)) - first)
    assert len(waiting(alice)) == 3


async def test_a_blocked_peer_gets_nothing_and_gives_nothing(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.contacts.update("bob", trust="blocked")
    await alice.identity.rename("renamed")
    held, served = dict(alice.store.logs.heads), bob.store.logs.latest[alice.store.logs.own]
    sent = await chat(bob, "alice", "still there?")
    await until(lambda: "not taking" in (bob.status().peers[0].error or ""))
    with pytest.raises(Forbidden, match="blocked"):
        await alice.bundles.import_(BytesIO(b"".join(await bob.bundles.export("alice"))))
    for attempt in (lambda: chat(alice, "bob", "no"), lambda: alice.bundles.export("bob")):
        with pytest.raises(Forbidden, match="blocked"):
            await attempt()
    assert (alice.store.logs.heads, bob.store.logs.latest[alice.store.logs.own]) == (held, served)
    assert bob.messages.get(sent.id).state == "queued"

    await alice.contacts.update("bob", trust="direct")
    assert texts(await alice.messages.inbox(wait=30)) == ["still there?"]


@pytest.mark.parametrize("tier", ["public", "referred"])
async def test_below_direct_messages_wait(mesh, tier):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.contacts.update("bob", trust=tier)
    await chat(bob, "alice", "demoted")
    await until(lambda: waiting(alice) == {bob.address: ["demoted"]})
    assert (await alice.messages.inbox()).items == []


async def test_a_strangers_bundle_is_held_to_the_same_limits(mesh):
    alice, bob = await mesh.start("alice", online=False), await mesh.start("bob", online=False)
    await bob.contacts.add(alice.identity.get().card, "alice")
    await bob.messages.send_batch([Outgoing(to="alice", type="chat", body={"text": "x"})] * 30)
    data = b"".join(await bob.bundles.export("alice"))
    with pytest.raises(Forbidden, match=f"kith add {bob.address}"):
        await alice.bundles.import_(BytesIO(data))
    assert len(alice.logs.list().items) == 1
    await alice.contacts.add(bob.address)
    await alice.bundles.import_(BytesIO(data))
    assert len((await alice.messages.inbox()).items) == 30


class Showing(Share):
    """A hand-made peer that asks for whatever it is told to."""

    def __init__(self, host, channels, certificate):
        super().__init__({host.store.logs.own: [channel.id for channel in channels]})
        self._credential = Credential(certificate, (), None).encode()

    def credential(self, device):
        return self._credential


def call(nursery, host, logs, policy):
    dialler = Dialler(replicator := Replicator(logs, policy))
    dialler.aim({host.store.logs.own: host.services[Identity].endpoints})
    nursery.start_soon(dialler.run)
    return replicator, dialler.targets[host.store.logs.own]


async def test_knowing_a_channels_id_or_a_contacts_certificate_grants_nothing(
    mesh, nursery, create
):
    """Rule 4."""
    alice, bob = await mesh.friends("alice", "bob")
    await chat(alice, "bob", "private")
    device = Owner.generate().new_device()
    logs, public = create(device.key), Channel.public(alice.address)
    wanted = [
        public,
        Channel.own(alice.address),
        Channel.public(bob.address),
        Channel.between(alice.address, bob.address),
    ]

    _, target = call(nursery, alice, logs, Showing(alice, wanted, bob.store.certificate))
    await until(lambda: "not taking" in (target.error or ""))
    assert not logs.heads

    replicator, _ = call(nursery, alice, logs, Showing(alice, wanted, device.certificate))
    session = await until(lambda: replicator.session(alice.store.logs.own))
    for run in alice.store.logs.heads:
        session.changed(run)
    replicator.reconsider()
    await until(lambda: logs.heads and session.idle)
    await level(alice)
    assert [run.channel for run in logs.heads] == [public.id]


async def test_a_log_without_a_certificate_takes_no_place(mesh, nursery, create):
    alice, device = await mesh.start("alice"), Owner.generate().new_device()
    logs, public = create(device.key), Channel.public(device.certificate.address)
    await logs.append(Draft(public.id, [b"no certificate"], erasable=False))
    _, target = call(nursery, alice, logs, Showing(alice, [public], device.certificate))
    await until(lambda: "certificate" in (target.error or ""))
    assert len(alice.logs.list().items) == 1


async def test_a_peers_events_in_the_nodes_own_streams_are_not_news(mesh):
    alice = await mesh.start("alice")
    bob = await stranger_to(mesh, alice, "bob")
    channel = Channel.between(alice.address, bob.address)
    bodies = (5, {"address": Owner.generate().address, "device": "x"})
    kinds = [("kith.contacts", "contact"), ("kith.forks", "fork"), ("kith.marks", "read")]
    await bob.store.write(*(Post(channel, *kind, body) for kind in kinds for body in bodies))
    await chat(bob, "host", "the end")
    async for notice in alice.news.follow("0"):
        assert (notice.kind, notice.data["contact"]["address"]) == ("request", bob.address)
        if notice.data.get("messages"):
            break


async def test_a_contact_cannot_find_out_whose_logs_are_held(mesh):
    """Rule 4."""
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    peer = alice.services[Network].replicator.session(bob.store.logs.own).peer
    policy = alice.services[Network].replicator.policy
    for owner in (alice, bob, carol):
        for channel in (
            Channel.public(owner.address),
            Channel.between(alice.address, owner.address),
        ):
            runs = [Run(log, channel.id) for log in (carol.store.logs.own, bytes(32))]
            assert len({(policy.shares(peer, run), policy.quota(peer, run)) for run in runs}) == 1


async def test_an_erasure_cut_off_by_the_limit_still_drops_the_payload(mesh):
    alice = await mesh.start("alice")
    bob = await stranger_to(mesh, alice, "bob")
    sent = [await chat(bob, "host", str(n)) for n in range(9)]
    await until(lambda: len(waiting(alice).get(bob.address, ())) == 9)
    await bob.messages.erase(sent[0].id)
    await until(
        lambda: sum(e.payload is None for _, e in alice.store.logs.scan(bob.store.logs.own)) == 1
    )

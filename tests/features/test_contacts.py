from dataclasses import replace

import pytest
import trio

from kithmesh.api import Invalid, NotFound
from kithmesh.crypto import Link, Owner
from kithmesh.features.core.contacts import Contacts

from ..helpers import until
from ..mesh import chat, level, texts


def book(node):
    return [(c.alias, c.trust, c.state) for c in node.contacts.list().items]


async def test_an_invite_makes_both_sides_direct_contacts(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    assert book(alice) == [("bob", "direct", "accepted")]
    assert book(bob) == [("alice", "direct", "accepted")]
    assert alice.messages.requests().items == []


async def test_the_first_message_is_written_with_nobody_in_reach(mesh):
    """Rule 10."""
    alice = await mesh.start("alice", online=False)
    link = (await alice.contacts.invite()).link
    await mesh.stop(alice)
    bob = await mesh.start("bob")
    contact = await bob.contacts.add(link, alias="alice")
    sent = [await chat(bob, contact, f"offline {n}") for n in range(40)]
    assert (contact.state, sent[0].state) == ("pending", "queued")
    alice = await mesh.start("alice")
    await until(lambda: bob.messages.get(sent[-1].id).state == "delivered")
    await level(alice, bob)
    assert [m.id for m in (await alice.messages.inbox()).items] == [m.id for m in sent]


async def test_of_several_who_use_one_invite_at_once_the_rest_become_requests_and_are_told(mesh):
    """Rule 10."""
    alice, *guests = [await mesh.start(name) for name in ("alice", "bob", "carol", "dave")]
    link = (await alice.contacts.invite()).link
    async with trio.open_nursery() as nursery:
        for guest in guests:
            nursery.start_soon(guest.contacts.add, link, "alice")
    await until(lambda: all(guest.contacts.get("alice").invite for guest in guests))
    await alice.logs.rebuild()
    await level(alice, *guests)
    told = sorted((g.contacts.get("alice").invite, g.contacts.get("alice").state) for g in guests)
    assert told == [("accepted", "accepted"), ("used", "requested"), ("used", "requested")]
    assert (len(book(alice)), len(alice.messages.requests().items)) == (1, 2)


async def test_an_expired_invite_is_refused_by_whichever_side_knows(mesh):
    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    link = (await alice.contacts.invite(expires_in=60)).link
    now = alice.store.now_ns
    alice.store.now_ns = bob.store.now_ns = lambda: now() + 120 * 10**9
    before = dict(bob.store.logs.heads)
    with pytest.raises(Invalid, match="expired"):
        await bob.contacts.add(link)
    assert bob.store.logs.heads == before
    bob.store.now_ns = now
    await bob.contacts.add(link, "alice")
    await until(lambda: bob.contacts.get("alice").invite == "expired")
    assert (book(alice), len(alice.messages.requests().items)) == ([], 1)


async def test_adding_twice_changes_nothing_and_a_used_invite_does_not_undo_a_demotion(mesh):
    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    link = (await alice.contacts.invite()).link
    for _ in range(2):
        await bob.contacts.add(link, "alice")
        await until(lambda: bob.contacts.get("alice").state == "accepted")
    await alice.contacts.update(bob.address, trust="public")
    made_up = Link.parse(link)
    await bob.contacts.add(str(replace(made_up, invite=replace(made_up.invite, ticket=bytes(16)))))
    await until(lambda: bob.contacts.get("alice").invite == "unknown")
    await bob.contacts.add(link)
    await until(lambda: bob.contacts.get("alice").invite == "used")
    assert alice.contacts.get(bob.address).trust == "public"


async def test_a_bare_address_can_be_written_to_before_its_owner_ever_connects(mesh):
    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    await alice.contacts.add(f' "{bob.address}"\n', "bob")
    await chat(alice, "bob", "waiting for you")
    await bob.contacts.add(alice.identity.get().card, "alice")
    assert texts(await bob.messages.inbox(wait=30)) == ["waiting for you"]
    await until(lambda: book(alice) == [("bob", "direct", "accepted")])


def card(name=""):
    return str(Link(Owner.generate().new_device().certificate, name, ()))


async def test_a_peer_is_named_by_alias_address_or_unique_prefix(mesh):
    node = await mesh.start("node", online=False)
    names = ("Al", "alice", "Zoë Smith")
    al, alice, zoe = [(await node.contacts.add(card(), name)).address for name in names]
    for name, address in [
        ("al", al),
        ("ALI", alice),
        (" alice ", alice),
        ("zoe\u0308  smith", zoe),
        (zoe, zoe),
        (zoe[:24], zoe),
        (zoe[8:24], zoe),
        ("self", node.address),
    ]:
        assert node.services[Contacts].resolve(name) == address
    with pytest.raises(Invalid, match=r"ambiguous \(.*alice"):
        node.services[Contacts].resolve("a")
    with pytest.raises(Invalid, match="ambiguous"):
        node.services[Contacts].resolve("did:key:z6Mk")
    assert (
        await node.contacts.update(Owner.generate().address, trust="blocked")
    ).trust == "blocked"
    for unknown in ("", "bob", "did:key:", Owner.generate().address):
        with pytest.raises(NotFound, match="kith contacts"):
            node.services[Contacts].resolve(unknown)


async def test_an_alias_is_unique_and_a_peers_own_name_cannot_take_one(mesh):
    node = await mesh.start("node", online=False)
    await node.contacts.add(card(), "alice")
    before = dict(node.store.logs.heads)
    for alias in ("ALICE", "self", "z6MkAbc", "did:key:x", "a/b", "x" * 65, "\x1b[2J", " "):
        with pytest.raises(Invalid):
            await node.contacts.add(card(), alias)
    with pytest.raises(Invalid, match="your own"):
        await node.contacts.add(node.identity.get().card)
    assert node.store.logs.heads == before
    adopted = [
        (await node.contacts.add(card(name))).alias for name in ("Alice", "ali", "\x1b[2J", "bob")
    ]
    assert adopted == [None, None, None, "bob"]
    assert (await node.contacts.update("bob", alias="")).alias is None


async def test_all_four_tiers_are_kept_across_a_restart(mesh):
    node = await mesh.start("node", online=False)
    tiers = ["blocked", "public", "referred", "direct"]
    for tier in tiers:
        await node.contacts.update(await node.contacts.add(card(), tier), trust=tier)
    with pytest.raises(Invalid, match="blocked, public, referred, direct"):
        await node.contacts.update("public", trust="friend")
    await mesh.stop(node)
    node = await mesh.start("node", online=False)
    assert [node.contacts.get(tier).trust for tier in tiers] == tiers

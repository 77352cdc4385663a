import base64
import json
from dataclasses import replace

import pytest

from kithmesh.api import Forbidden, Invalid, TooLarge, join_device
from kithmesh.base.errors import NewerFormat
from kithmesh.crypto import Owner
from kithmesh.crypto.teams import TeamRoster
from kithmesh.features.core.access import access
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.network.connections import Network
from kithmesh.store import Channel

from ..helpers import until
from ..mesh import chat, level, texts
from .helpers import actions, card, listing, named, tiers


def status_of(peer, node):
    first = node.presence.list(limit=1000)
    listed = first.items + (node.presence.list(after=first.next).items if first.next else [])
    return next(each.status for each in listed if each.address == peer.address)


async def test_members_become_contacts_and_follow_newer_versions_only(mesh):
    admin, ann, bob, cy = await named(mesh, "admin", "ann", "bob", "cy")
    first = (await admin.teams.sign("Acme", listing(admin, ann, bob))).roster
    with pytest.raises(Forbidden, match=f"signed by {admin.address}, who is not your contact"):
        await ann.teams.import_(first)
    with pytest.raises(Forbidden, match="and not by"):
        await ann.teams.import_(first, signer=admin.address[:-1])
    with pytest.raises(Forbidden, match="not on this roster"):
        await cy.teams.import_(first, signer=admin.address)
    assert (await ann.teams.preview(first)).team.signer == admin.address
    assert tiers(ann) == tiers(cy) == {}

    for member in (ann, bob):
        await member.teams.import_(first, signer=admin.address)
    await chat(ann, "bob", "hello")
    await until(lambda: texts(bob.messages.conversation("ann")) == ["hello"])
    await until(lambda: ann.contacts.get("bob").state == "accepted")

    second = (await admin.teams.sign("acme", listing(admin, ann, cy))).roster
    done = await ann.teams.import_(second)
    assert (done.team.version, done.added, done.removed) == (2, [cy.address], [bob.address])
    after = {admin.address: "direct", bob.address: "public", cy.address: "direct"}
    assert tiers(ann) == after
    assert [(await ann.teams.import_(r)).outcome for r in (first, second)] == ["stale", "unchanged"]
    await ann.store.rebuild()
    assert (tiers(ann), ann.teams.get("acme").version) == (after, 2)
    assert (await bob.teams.import_(second)).team.state == "unlisted"
    assert "direct" not in tiers(bob).values()

    assert (await ann.teams.leave("acme")).state == "left"
    assert (await ann.teams.import_(first, signer=admin.address)).outcome == "stale"
    assert "direct" not in tiers(ann).values()
    assert texts(ann.messages.conversation(bob.address)) == ["hello"]
    assert [each for each in actions(ann) if each != "team.added"] == [
        *("team.imported", "team.imported", "team.removed"),
        *("team.left", "team.removed", "team.removed"),
    ]
    await ann.teams.import_(second, signer=admin.address)
    assert tiers(ann) == after


async def test_the_owners_own_decisions_stand_before_during_and_after(mesh):
    admin, ann = await named(mesh, "admin", "ann")
    cards = {name: card(name) for name in ("old", "foe", "later", "renamed", "mum", "twin", "Twin")}
    at = {name: ann.services[Contacts].address_in(link) for name, link in cards.items()}
    await ann.contacts.add(cards["old"], "pal")
    mum = await ann.contacts.add(card("mum"))
    await ann.contacts.update(at["foe"], trust="blocked")
    text = listing(ann, more=[f",{link}" for link in cards.values()])

    done = await ann.teams.import_(
        (await admin.teams.sign("acme", text)).roster, signer=admin.address
    )
    assert done.overruled == [at["foe"]]
    await ann.contacts.update("later", trust="blocked")
    await ann.contacts.update("renamed", alias="ren")
    await ann.teams.import_((await admin.teams.sign("acme", text)).roster)
    seen = {name: ann.contacts.get(address) for name, address in at.items()}
    assert {name: (each.alias, each.trust) for name, each in seen.items()} == {
        "old": ("pal", "direct"),
        "foe": (None, "blocked"),
        "later": ("later", "blocked"),
        "renamed": ("ren", "direct"),
        **dict.fromkeys(("mum", "twin", "Twin"), (None, "direct")),
    }
    assert tiers(admin) == {}  # who is not on it

    await ann.teams.leave("acme")
    kept = {address: tier for address, tier in tiers(ann).items() if tier != "public"}
    assert kept == dict.fromkeys((at["old"], mum.address), "direct") | dict.fromkeys(
        (at["foe"], at["later"]), "blocked"
    )


async def test_one_on_two_rosters_stays_until_both_drop_them(mesh):
    (ann,) = await named(mesh, "ann")
    both = card("both")
    for team in ("one", "two"):
        await ann.teams.sign(team, listing(ann, more=[f",{both}"]))
    await ann.teams.leave("one")
    assert ann.contacts.get("both").teams == [ann.teams.get("two").id]
    await ann.teams.leave("two")
    assert ann.contacts.get(ann.services[Contacts].address_in(both)).trust == "public"


async def test_an_alias_stays_with_its_holder_until_they_are_dropped(mesh):
    (ann,) = await named(mesh, "ann")
    first, second = (Owner.generate().address for _ in range(2))
    for members, holder in (([first], first), ([second, first], first), ([second], second)):
        await ann.teams.sign("acme", listing(ann, more=[f"Bo,{each}" for each in members]))
        assert ann.contacts.get("bo").address == holder


async def test_a_forged_roster_changes_nothing(mesh):
    admin, ann, bob = await named(mesh, "admin", "ann", "bob")
    roster = (await admin.teams.sign("acme", listing(ann, bob))).roster
    await ann.teams.import_(roster.replace("\n", "\r\n"), signer=admin.address)
    heading, _, text = roster.partition("\n")
    signed, later = base64.b64decode(text), replace(TeamRoster.parse(roster), version=9)
    damaged = [signed[:at] + bytes([signed[at] ^ 1]) + signed[at + 1 :] for at in range(0, 900, 7)]
    forged = [f"{heading} {base64.b64encode(each).decode()}" for each in damaged]
    for each in (*forged, later.signed_by(bob.store.device), roster[:-30], heading, "", "é"):
        with pytest.raises(Invalid):
            await ann.teams.import_(each, signer=admin.address)
    with pytest.raises(NewerFormat):
        await ann.teams.import_(f"{heading} {base64.b64encode(bytes([2]) + signed[1:]).decode()}")
    # A colleague's roster of the same name is another team, and needs its own consent.
    with pytest.raises(Forbidden, match="--signer"):
        await ann.teams.import_(other := (await bob.teams.sign("acme", listing(ann))).roster)
    with pytest.raises(Forbidden, match="and not by"):
        await ann.teams.import_(other, signer="bob")
    assert [team.version for team in ann.teams.list().items] == [1]
    assert tiers(ann) == {bob.address: "direct"}


async def test_a_stolen_device_cannot_pin_a_roster_once_it_is_revoked(mesh):
    admin, ann = await mesh.friends("admin", "ann")
    await join_device((await admin.devices.link()).link, mesh.directory / "phone", name="phone")
    phone = await mesh.start("phone")
    honest = (await admin.teams.sign("acme", listing(admin, ann))).roster
    thief = phone.store.device
    pinned = replace(TeamRoster.parse(honest), signer=thief.certificate, version=1 << 31)
    await ann.teams.import_(stolen := pinned.signed_by(thief))
    await admin.devices.revoke("phone")
    await until(lambda: ann.services[Contacts].people.revoked)
    assert (await ann.teams.import_(honest)).team.version == 1
    with pytest.raises(Forbidden, match="revoked"):
        await ann.teams.import_(stolen)


async def test_devices_that_import_apart_agree_on_the_newest(mesh):
    admin, ann = await named(mesh, "admin", "ann")
    await join_device((await ann.devices.link()).link, mesh.directory / "phone", name="phone")
    phone = await mesh.start("phone")
    await level(ann, phone)
    phone.network.pause()
    old, new = [
        (await admin.teams.sign("acme", listing(ann, more=[f",{card(name)}"]))).roster
        for name in ("gone", "hired")
    ]
    await ann.teams.import_(new, signer=admin.address)
    await phone.teams.import_(old, signer=admin.address)
    phone.network.resume()
    await until(lambda: actions(ann).count("team.imported") == 2)
    await until(lambda: phone.teams.get("acme").version == 2)
    await level(ann, phone)
    for node in (ann, phone):
        assert [each.alias for each in node.teams.members("acme").items] == ["hired"]


async def test_a_full_roster_is_one_commit_dials_nobody_and_is_not_held_to_strangers_limits(
    mesh, monkeypatch
):
    monkeypatch.setattr(access, "MAX_STRANGER_LOGS", 0)
    admin, ann, bob = await named(mesh, "admin", "ann", "bob")
    rows = [f"m{n},{Owner.generate().address if n % 8 else card('')}" for n in range(1023)]
    with pytest.raises(TooLarge, match="1,024"):
        await admin.teams.sign("acme", listing(ann, bob, more=rows))
    roster = (await admin.teams.sign("acme", listing(ann, bob, more=rows[1:]))).roster
    await ann.store.settle()
    commits = []
    ann.store.logs.listeners.append(commits.append)
    for member in (ann, bob):
        assert len((await member.teams.import_(roster, signer=admin.address)).added) == 1023
    await ann.store.settle()
    assert [{run.channel for run in runs} for runs in commits] == [{Channel.own(ann.address).id}]
    await ann.presence.set("busy")
    await ann.store.settle()
    assert ann.services[Network].dialler.targets == {}

    said = [str(n) for n in range(20)]
    for text in said:
        await chat(ann, "bob", text)
    await until(lambda: texts(bob.messages.conversation("ann")) == said)
    await until(lambda: ann.contacts.get("bob").state == "accepted")
    await until(lambda: status_of(ann, bob) == "busy")
    assert len(ann.services[Network].dialler.targets) == 1


async def test_a_bad_row_signs_nothing(mesh):
    (admin,) = await named(mesh, "admin")
    with pytest.raises(Invalid, match="row 2: 'nobody' is not an address"):
        await admin.teams.sign("acme", json.dumps([admin.address, "nobody"]))
    assert (admin.teams.list().items, actions(admin)) == ([], [])

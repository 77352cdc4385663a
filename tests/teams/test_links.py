import pytest
import trio

from kithmesh.api import Invalid, NotFound, join_device
from kithmesh.features.core.contacts import Contacts

from ..helpers import until
from ..mesh import chat, level, texts
from .helpers import actions, named, redeem, tiers


async def test_a_link_admits_no_more_than_its_uses_however_many_come_at_once(mesh):
    host, *guests = await named(mesh, "host", "ann", "bob", "cy", "di")
    made = await host.team_links.create(3, label="spring")
    async with trio.open_nursery() as nursery:
        for guest in guests:
            nursery.start_soon(redeem, guest, made.link)
    answers = {guest.address: guest.contacts.get("host").invite for guest in guests}
    assert sorted(answers.values()) == ["accepted"] * 3 + ["used"]
    link = host.team_links.get("Spring")
    assert (link.state, set(link.joined)) == ("used", {a for a in answers if answers[a] != "used"})
    assert tiers(host) == dict.fromkeys(link.joined, "direct")
    assert actions(host) == ["team.invited"] + ["team.joined"] * 3

    await host.store.rebuild()
    await host.store.settle()
    assert (host.team_links.get(made.id), len(actions(host))) == (link, 4)


async def test_revoking_stops_new_guests_and_removes_only_when_asked(mesh):
    host, ann, bob, cy, late = await named(mesh, "host", "ann", "bob", "cy", "late")
    made = await host.team_links.create(10)
    for guest in (ann, bob, cy):
        assert await redeem(guest, made.link) == "accepted"
    await chat(ann, "host", "hello")
    await until(lambda: texts(host.messages.conversation(ann.address)) == ["hello"])
    await host.contacts.update(ann.address, alias="annie")
    await host.contacts.update(bob.address, trust="direct")

    assert (await host.team_links.revoke(made.id[:6])).state == "revoked"
    assert await redeem(late, made.link) == "revoked"
    assert set(tiers(host).values()) == {"direct"}

    assert (await host.team_links.revoke(made.id, remove=True)).removed
    assert tiers(host) == {ann.address: "public", bob.address: "direct", cy.address: "public"}
    assert texts(host.messages.conversation("annie")) == ["hello"]
    assert host.services[Contacts].people.strangers == [late.address]
    assert actions(host).count("team.removed") == 3


async def test_a_link_expires_and_does_not_undo_a_demotion(mesh):
    host, ann, bob = await named(mesh, "host", "ann", "bob")
    await host.contacts.update(ann.address, trust="blocked")
    await host.contacts.update(ann.address, trust="public")
    made = await host.team_links.create(5, expires_in=60)
    assert await redeem(ann, made.link) == "unknown"
    now = host.store.now_ns
    host.store.now_ns = lambda: now() + 61 * 10**9
    assert await redeem(bob, made.link) == "expired"
    link = host.team_links.get(made.id)
    assert (link.state, link.joined, tiers(host)) == ("expired", [], {ann.address: "public"})


async def test_a_removal_on_one_device_covers_one_whom_the_other_admitted_meanwhile(mesh):
    host, ann = await named(mesh, "host", "ann")
    made = await host.team_links.create(5)
    await join_device((await host.devices.link()).link, mesh.directory / "phone", name="phone")
    phone = await mesh.start("phone")
    await until(lambda: phone.team_links.list().items)
    phone.network.pause()
    await phone.team_links.revoke(made.id, remove=True)
    assert await redeem(ann, made.link) == "accepted"
    phone.network.resume()
    for node in (host, phone):
        await until(lambda node=node: node.team_links.get(made.id).removed)
        await until(lambda node=node: node.team_links.get(made.id).joined)
    await level(host, phone)
    assert [node.contacts.get(ann.address).trust for node in (host, phone)] == ["public"] * 2


async def test_bad_options_are_refused(mesh):
    host = await mesh.start("host")
    for uses, options in ((0, {}), (1025, {}), (2, {"expires_in": 0}), (2, {"label": "\x1b[2J"})):
        with pytest.raises(Invalid):
            await host.team_links.create(uses, **options)
    with pytest.raises(NotFound):
        await host.team_links.revoke("")
    assert host.team_links.list().items == []

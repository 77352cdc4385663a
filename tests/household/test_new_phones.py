"""A member keeps their threads on a new phone, and nobody else gets them that way."""

import pytest
import trio

from kithmesh.api import Client, Invalid, Unavailable, open_node
from kithmesh.api.remote import Access, Remote
from kithmesh.base.tasks import background
from kithmesh.features.home.family.names import look_alike
from kithmesh.features.home.phones import Phones

from .helpers import Phone, member, open_up

pytestmark = pytest.mark.slow

BOT = {"name": "Tutor", "instructions": "Teach"}


def redeem(phone, link, **proof):
    answer = phone.http.post("/v1/session", json={"code": link.rpartition("/")[2], **proof})
    if answer.is_success:
        phone.http.headers["Kith-Session"] = answer.json()["key"]
    return answer.status_code


def link_for(alice, name):
    return alice.post(f"/family/members/{name}/links")["link"]


def test_a_recovery_code_opens_the_threads_and_the_owners_link_alone_does_not(alice):
    bob, carol = member(alice, "bob"), member(alice, "carol")
    bot = bob.post("/family/bots", BOT)
    assert not bob.me["has_recovery_code"]
    old, code, hers = (each.post("/family/me")["code"] for each in (bob, bob, carol))
    assert bob.get("/family/me")["has_recovery_code"]
    assert Phone(alice).http.post("/v1/family/me").status_code == 403
    assert "kith phone pair --for" in alice.run("phone", "revoke", bob.me["phone"]).stderr

    new = Phone(alice, origin=(link := alice.json("phone", "pair", "--for", "Bob")["link"]))
    for wrong in (None, "", "-", old, hers, code[:-1]):
        assert redeem(new, link, recovery=wrong) == 403
    assert redeem(new, link, recovery=f" {code.lower().replace('-', ' ').replace('o', '0')}") == 200
    assert new.get("/family/bots")["items"] == [bot]
    assert redeem(Phone(alice, origin=link), link, recovery=code) == 403

    link = link_for(alice, "bob")
    alice.call("DELETE", "/family/members/bob")
    assert redeem(Phone(alice, origin=link), link, recovery=code) == 403


def test_a_revoked_phone_is_still_a_key_unless_its_member_disowned_it(alice):
    bob, carol = member(alice, "bob"), member(alice, "carol")
    bot, tablet = bob.post("/family/bots", BOT), Phone(alice, bob.post("/phones/links")["link"])
    bob.call("DELETE", f"/phones/{tablet.me['phone']}")
    for each in (bob, carol):
        alice.call("DELETE", f"/phones/{each.me['phone']}")
    assert bob.http.get("/v1/family/me").json()["type"].endswith(":revoked")
    assert Phone(alice, origin=bob.origin).http.get("/v1/ping").json()["type"] == "about:blank"
    link = link_for(alice, "bob")
    assert [redeem(each, link) for each in (carol, tablet, bob)] == [403, 403, 200]
    assert bob.get("/family/bots")["items"] == [bot]


def test_pairing_with_another_node_at_the_same_address_spares_the_first_token(alice, person):
    bob = member(alice, "bob")
    bot, key = bob.post("/family/bots", BOT), bob.http.headers["Kith-Session"]
    alice.call("DELETE", "/remote")
    open_up(other := person("other").up(), at=(at := bob.origin.removeprefix("https://")))
    bob.tls.load_verify_locations(other.home / "authority.pem")
    assert redeem(bob, other.post("/family/links", {"name": "bob"})["link"]) == 200
    other.stop()
    open_up(alice, at=at)
    bob.http.headers["Kith-Session"] = key
    assert bob.get("/family/bots")["items"] == [bot]


def test_nobody_takes_a_name_that_looks_like_anothers(alice):
    bob = member(alice, "bob")
    for name in ("\u0430lice", "aIice", "\uff41lice", "alice\u3164", "alice\ufe0f", "\u2800"):
        assert bob.http.put("/v1/family/me", json={"name": name}).status_code == 400, name


@pytest.mark.parametrize("names", ["Lia Ila", "Zoe Zoë", "Аня Ани", "민수 민서", "काम कम"])
def test_names_that_differ_to_the_eye_are_both_allowed(names):
    assert not look_alike(*names.split())


async def hold_the_port(*_):
    await trio.sleep_forever()


async def test_links_are_made_on_a_node_as_by_a_client(tmp_path):
    async with open_node(tmp_path, online=False) as node, background() as nursery:
        with pytest.raises(Unavailable, match="kith remote on"):
            node.phones.link()
        # An offline node runs no server for phones, and this test needs only its port.
        await nursery.start(node.services[Remote].run, hold_the_port)
        (url,) = (await node.remote.turn_on(Access(at="127.0.0.1:0"))).urls
        with pytest.raises(Invalid, match="name"):
            node.family.link(" ")
        for token, link in (("own", node.phones.link()), ("kid's", node.family.link("kid"))):
            code = link.removeprefix(f"{url}/#/pair/")
            await node.services[Phones].pair(code, token, token)
        assert node.family.link_again("kid").startswith(f"{url}/#/pair/")

        kid = node.services[Phones].visitor("kid's")
        assert [each.name for each in node.phones.list(by=kid)] == ["kid's"]
        with await trio.to_thread.run_sync(Client, tmp_path) as client:
            listed = await trio.to_thread.run_sync(client.phones.list)
        assert listed == node.phones.list()
        assert {each.name for each in listed} == {"own", "kid's"}

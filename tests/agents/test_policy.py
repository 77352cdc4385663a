import pytest

from kithmesh.api import Forbidden, Invalid, Offer, Trust, tool
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.tasks import Tasks
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.core.policy import MAX_HOPS, Action, Incoming, decide
from kithmesh.features.network.connections import Network
from kithmesh.features.network.introductions import introductions

from ..mesh import chat, texts
from .helpers import actions

TABLE = """
             public  friends  private  message  call   comment  search
    blocked  deny    deny     deny     deny     deny   deny     deny
    public   allow   deny     deny     request  deny   request  deny
    referred allow   allow    deny     ask      ask    allow    allow
    direct   allow   allow    deny     allow    allow  allow    allow
"""
HEADINGS, *ROWS = map(str.split, TABLE.strip().splitlines())
CELLS = [(Trust(t), Action(a), v) for t, *row in ROWS for a, v in zip(HEADINGS, row, strict=True)]


@tool
async def echo(text: str):
    return text


def test_the_table_is_whole():
    assert {cell[:2] for cell in CELLS} == {(tier, action) for tier in Trust for action in Action}


@pytest.mark.parametrize(("tier", "action", "verdict"), CELLS)
def test_each_cell_with_each_override(tier, action, verdict):
    plain = Incoming(action, tier)
    assert decide(plain).verdict == verdict
    assert decide(plain._replace(signed=False)) == ("deny", "signature")
    for late in (
        {"repeated": True},
        {"expired": True},
        {"hops": MAX_HOPS + 1},
        {"approved": False},
    ):
        assert decide(plain._replace(**late)).verdict == "deny"
    assert decide(plain._replace(approved=True)).verdict == verdict.replace("ask", "allow")
    for rule in ("allow", "ask", "deny"):
        ruled = decide(plain._replace(rules={action: rule})).verdict
        assert ruled == ("deny" if tier is Trust.BLOCKED else rule)
        others = {other: rule for other in Action if other is not action}
        assert decide(plain._replace(rules=others)).verdict == verdict


def test_the_checks_come_in_order():
    worst = Incoming(Action.CALL, Trust.PUBLIC, signed=False, tool="t", offer=None, repeated=True)
    mends = [{"signed": True}, {"tier": Trust.DIRECT}, {"offer": "allow"}, {"repeated": False}]
    causes = []
    for mend in mends:
        causes.append(decide(worst).cause)
        worst = worst._replace(**mend)
    assert (causes, decide(worst).verdict) == (["signature", "tier", "offer", "repeated"], "allow")


@pytest.mark.parametrize(
    ("rules", "offer", "verdict"),
    [
        ({}, "ask", "ask"),
        ({}, "deny", "deny"),
        ({"call": "allow"}, "deny", "deny"),
        ({"call": "allow"}, "ask", "ask"),
        ({"call": "ask"}, "allow", "ask"),
        ({"call": "deny", "call:t": "allow"}, "deny", "allow"),
        ({"call:t": "deny"}, "allow", "deny"),
        ({"call:other": "deny"}, "allow", "allow"),
        ({"call:t": "allow"}, None, "deny"),
    ],
)
def test_the_most_particular_rule_holds(rules, offer, verdict):
    assert decide(Incoming(Action.CALL, Trust.DIRECT, rules, tool="t", offer=offer))[0] == verdict


@pytest.mark.parametrize(
    ("tier", "inbox", "state", "asked"),
    [
        ("blocked", [], "submitted", []),
        ("public", [], "rejected", []),
        ("referred", [], "waiting", ["call", "message"]),
        ("direct", ["hi"], "completed", []),
    ],
)
async def test_each_tier_between_real_nodes(tier, inbox, state, asked):
    async with open_mesh("alice", "bob", tools=[echo]) as mesh:
        alice, bob = mesh.nodes
        await alice.contacts.update("bob", trust=tier)
        await chat(bob, "alice", "hi")
        id = (await bob.tasks.invoke("alice", "echo", {"text": "x"}, timeout=0)).id
        await mesh.settle()
        assert texts(m for m in (await alice.messages.inbox()).items if m.type == "chat") == inbox
        assert bob.services[Tasks].now(id).state == state
        assert sorted(each.kind for each in alice.approvals.list().items) == asked


async def test_overrides_of_a_contact_and_of_a_tool():
    async with open_mesh("alice", "bob", "carol", tools=[echo]) as mesh:
        alice, bob, carol = mesh.nodes

        async def state(node):
            id = (await node.tasks.invoke("alice", "echo", {"text": "x"}, timeout=0)).id
            await mesh.settle()
            return node.services[Tasks].now(id).state

        def offered(node):
            return [each.name for each in node.presence.discover().items if each.alias == "alice"]

        await alice.tools.offer("echo", Offer(to=["bob"]))
        assert [await state(bob), await state(carol)] == ["completed", "rejected"]
        assert (offered(bob), offered(carol)) == (["echo"], [])
        unknown = await carol.tasks.invoke("alice", "nothing")
        assert unknown.error == (await carol.tasks.invoke("alice", "echo")).error

        await alice.contacts.set_rule("carol", "call:echo", "ask")
        await alice.contacts.set_rule("bob", "call", "deny")
        assert [await state(bob), await state(carol)] == ["rejected", "waiting"]
        assert (offered(bob), offered(carol)) == ([], ["echo"])
        assert (await alice.contacts.set_rule("bob", "call", None)).rules == {}
        assert await state(bob) == "completed"

        await alice.contacts.set_rule("bob", "message", "ask")
        await chat(bob, "alice", "held")
        await mesh.settle()
        assert [each.kind for each in alice.approvals.list().items] == ["call", "message"]
        await alice.contacts.set_rule("bob", "message", None)
        await mesh.settle()
        assert (await alice.messages.inbox()).items[-1].body == {"text": "held"}
        assert [each.kind for each in alice.approvals.list().items] == ["call"]
        for what, rule in [("private", "allow"), ("call:", "allow"), ("call", "maybe")]:
            with pytest.raises(Invalid):
                await alice.contacts.set_rule("bob", what, rule)


async def strangers(mesh, *names):
    """Each is a contact of alice's, and of nobody else."""
    for name in names:
        node = await mesh.add(name, contact=False)
        await node.identity.rename(name)
        await node.contacts.add((await mesh["alice"].contacts.invite()).link, "alice")
    await mesh.settle()
    return [mesh[name] for name in names]


async def test_each_message_and_call_of_a_referred_peer_waits():
    async with open_mesh("alice", tools=[echo]) as mesh:
        bob, carol = await strangers(mesh, "bob", "carol")
        await mesh["alice"].introductions.introduce("bob", "carol")
        await mesh.settle()
        await bob.contacts.update(carol.address, trust="referred")
        seen = await carol.contacts.update(bob.address, trust="referred")
        assert (seen.trust, seen.name, seen.alias) == ("referred", "bob", None)
        assert seen.introduced_by == mesh["alice"].address
        assert carol.address not in bob.services[Network].dialled()

        sent = [await chat(bob, carol.address, text) for text in ("one", "two", "three")]
        calls = [
            await bob.tasks.invoke(carol.address, "echo", {"text": t}, timeout=0) for t in "ab"
        ]
        await mesh.settle()
        asked = {each.detail["id"]: each.id for each in carol.approvals.list().items}
        assert asked.keys() == {each.id for each in (*sent, *calls)}
        for yes, no in (sent[1::-1], calls):
            await carol.approvals.approve(asked[yes.id])
            await carol.approvals.refuse(asked[no.id])
        await bob.messages.erase(sent[2].id)
        await mesh.settle()
        await carol.logs.rebuild()
        await mesh.settle()
        assert texts(await carol.messages.inbox()) == ["two"]
        assert [bob.services[Tasks].now(each.id).state for each in calls] == [
            "completed",
            "rejected",
        ]
        assert not carol.approvals.list().items and "three" not in str(
            carol.approvals.list(all=True)
        )
        assert actions(carol, action="introduction") == ["introduction.taken"]


async def test_an_introduction_changes_no_decision_and_counts_only_from_a_contact(monkeypatch):
    monkeypatch.setattr(introductions, "MAX_REFERRED", 2)
    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        bob, *others = await strangers(mesh, "bob", "carol", "dave", "erin")
        phone = await mesh.add("bob/phone")
        mesh.partition(phone)
        await phone.contacts.update(others[0].address, trust="blocked")
        await bob.contacts.update("alice", trust="referred")
        for other in others:
            await alice.introductions.introduce("bob", other.address)
        await mesh.settle()
        assert len(bob.contacts.list().items) == 1
        await bob.contacts.accept("alice")
        await mesh.settle()
        mesh.heal()
        await mesh.settle()
        tiers = [bob.services[Contacts].people.trust(other.address) for other in others]
        assert tiers == ["blocked", "public", "public"]
        assert [each.address for each in bob.messages.requests().items] == [others[1].address]
        with pytest.raises(Forbidden):
            await bob.introductions.introduce("alice", others[1].address)
        with pytest.raises(Invalid):
            await alice.introductions.introduce("bob", "bob")

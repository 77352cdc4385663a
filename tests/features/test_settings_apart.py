"""Two devices change one contact or setting while they are apart, and both changes hold."""

from kithmesh.api.testing import open_mesh


async def test_a_change_to_a_contact_writes_back_nothing_else():
    async with open_mesh("alice", "bob", "carol", "alice/phone") as mesh:
        alice, _, _, phone = mesh.nodes
        dave = await mesh.add("dave", contact=False)
        await dave.identity.rename("dave")
        await alice.contacts.set_rule("bob", "call", "allow")
        await mesh.settle()
        mesh.partition(phone)
        await alice.contacts.update("bob", trust="blocked")
        await alice.contacts.update("carol", alias="caro")
        await alice.contacts.set_rule("bob", "call", None)
        await alice.contacts.set_rule("bob", "friends", "deny")
        await alice.contacts.add(dave.identity.get().card, "plumber")
        await phone.contacts.set_rule("bob", "search", "deny")
        await phone.contacts.update("bob", alias="robert")
        await phone.contacts.update("carol", trust="public")
        await phone.contacts.add(dave.identity.get().card)
        mesh.heal()
        await mesh.settle()
        for node in (alice, phone):
            assert {c.alias: (c.trust, c.rules) for c in node.contacts.list().items} == {
                "robert": ("blocked", {"friends": "deny", "search": "deny"}),
                "caro": ("public", {}),
                "plumber": ("direct", {}),
            }


async def test_a_change_to_an_agent_does_not_widen_what_another_device_narrowed():
    async with open_mesh("alice", "bob", "carol", "alice/phone") as mesh:
        alice, bob, _, phone = mesh.nodes
        await alice.agents.add("helper", peers=["bob", "carol"])
        await mesh.settle()
        mesh.partition(phone)
        await alice.agents.update("helper", peers=["bob"])
        await phone.agents.update("helper", description="Helps")
        mesh.heal()
        await mesh.settle()
        for node in (alice, phone):
            agent = node.agents.get("helper")
            assert (agent.peers, agent.description) == ([bob.address], "Helps")


async def test_following_on_one_device_keeps_the_alias_that_another_gave():
    async with open_mesh("alice", "alice/phone") as mesh:
        alice, phone = mesh.nodes
        card = (await mesh.add("dave", contact=False)).identity.get().card
        mesh.partition(phone)
        await alice.follows.follow(card, "plumber")
        await phone.follows.follow(card)
        mesh.heal()
        await mesh.settle()
        for node in (alice, phone):
            assert [each.alias for each in node.follows.list().items] == ["plumber"]

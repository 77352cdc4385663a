"""Commands about contacts and posts are done whole or not at all."""

import pytest

from kithmesh.api.testing import open_mesh
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.home.teams import TeamLinks

from ..publishing.helpers import comments, feed
from .test_interruptions import interrupt


async def add_contact(mesh, alice, bob):
    dave = await mesh.add("dave", contact=False)

    async def outcome():
        listed = [each.alias for each in alice.contacts.list().items]
        return ["dave" in listed, bool(dave.messages.requests().items)]

    return lambda: alice.contacts.add(dave.identity.get().card, "dave"), outcome


async def update_profile(mesh, alice, bob):
    async def outcome():
        profile = bob.profiles.get("alice")
        return [profile.name == "alicia", profile.about == "plums"]

    return lambda: alice.profiles.update(name="alicia", about="plums"), outcome


async def follow(mesh, alice, bob):
    dave = await mesh.add("dave", contact=False)

    async def outcome():
        is_known = dave.store.logs.own in alice.services[Contacts].people.devices
        return [is_known, bool(alice.follows.list().items)]

    return lambda: alice.follows.follow(dave.identity.get().card), outcome


async def edit_post(mesh, alice, bob):
    await bob.follows.follow("alice")
    post = await alice.posts.publish("old")

    async def outcome():
        return [await feed(node) == ["new"] for node in (alice, bob)]

    return lambda: alice.posts.edit(post.id, text="new"), outcome


async def remove_comment(mesh, alice, bob):
    await bob.follows.follow("alice")
    post = await alice.posts.publish("plums")
    said = await alice.comments.add(post.id, "ripe")

    async def outcome():
        return [comments(node, post) == [] for node in (alice, bob)]

    return lambda: alice.comments.remove(said.id), outcome


async def close_kiosk(mesh, alice, bob):
    await alice.kiosk.open(at="127.0.0.1:0")
    link = await alice.services[TeamLinks].create_for_kiosk(600)

    async def outcome():
        is_noted = bool(alice.audit.list(action="team.kiosk.closed").items)
        return [is_noted, alice.team_links.get(link.id).state == "revoked"]

    return alice.kiosk.close, outcome


@pytest.mark.parametrize("mishap", ["cancelled", pytest.param("failed", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "prepare", [add_contact, update_profile, follow, edit_post, remove_comment, close_kiosk]
)
async def test_a_command_is_done_whole_or_not_at_all(prepare, mishap):
    for commits in range(1, 5):
        async with open_mesh("alice", "bob") as mesh:
            command, outcome = await prepare(mesh, *mesh.nodes)
            await mesh.settle()
            finished = await interrupt(mesh["alice"], command, mishap, after=commits)
            await mesh.settle()
            effects = await outcome()
            assert all(effects) if finished else len({*effects}) == 1, (commits, effects)
        if all(effects):
            return
    raise AssertionError("it never finished")

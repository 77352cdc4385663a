"""A home goes from a whole node to a store and back, with nothing lost, leaked or repeated."""

import io
import random
import shutil

import pytest
import trio

from kithmesh.api import open_node, restore, tool
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.agents import Agents
from kithmesh.store import Channel, Post, Run
from kithmesh.store.inheritance import UNREPEATED
from kithmesh.store.projections import backlog

from ..agents.helpers import hire, mail
from ..damage import flip_in, overwrite_from
from ..fixtures.everything import APP
from ..fixtures.released import back_then, check_answers, opened, unpack
from ..helpers import PATIENCE, files_holding, until
from ..mesh import chat, level, texts
from .helpers import flip, inbox, lose_views, settled_store, store_at


def whole(home):
    return open_node(home, api=None, online=False)


async def test_no_cursor_passes_a_message_that_came_to_the_store(monkeypatch):
    monkeypatch.setattr(backlog, "_STRIDE", 3)
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await chat(bob, "alice", "0")
        await mesh.settle()
        before, said = (await alice.messages.inbox()).next, [*"1234567"]
        alice = await flip(mesh, "alice", store=True)
        for text in said:
            await chat(bob, "alice", text)
            await bob.streams.append("n", "added", 1, in_="alice")
        await mesh.settle()
        during = alice.status().cursor
        events = await alice.streams.read("n", in_="bob")

        alice = await flip(mesh, "alice", store=False)
        for cursor in (before, during, alice.status().opened_cursor):
            assert await inbox(alice, cursor) == said
        with trio.fail_after(PATIENCE):
            assert (await anext(alice.messages.follow())).body == {"text": "1"}
            async for notice in alice.news.follow(during):
                if notice.kind == "message":
                    break
        assert notice.data["body"] == {"text": "1"}
        assert texts(await alice.messages.search("7")) == ["7"]
        assert (await alice.streams.read("n", in_="bob", after=events.cursor)).items == []

        after = (await alice.messages.inbox()).next
        await flip(mesh, "alice", store=True)
        alice = await flip(mesh, "alice", store=False)
        assert (await inbox(alice), await inbox(alice, after)) == (["0", *said], [])


@pytest.mark.slow
async def test_requests_wait_and_those_accepted_by_the_store_come_in():
    async with open_mesh("alice") as mesh:
        card = mesh["alice"].identity.get().card
        bob, carol = [await mesh.add(name, contact=False) for name in ("bob", "carol")]
        for node in (bob, carol):
            await node.contacts.add(card, "alice")
        await chat(bob, "alice", "first")
        await mesh.settle()
        alice = await flip(mesh, "alice", store=True)
        await chat(carol, "alice", "may I?")
        await chat(bob, "alice", "second")
        await alice.contacts.accept(bob.address)
        await mesh.settle()
        alice = await flip(mesh, "alice", store=False)
        assert await inbox(alice) == ["first", "second"]
        assert [texts(each.messages) for each in alice.messages.requests().items] == [["may I?"]]


@pytest.mark.slow
async def test_tools_and_agents_get_once_what_came_to_the_store():
    calls = []

    @tool
    def count(n: int) -> int:
        """Notes a call."""
        return calls.append(n) or n

    async with open_mesh("alice", "bob", tools=[count]) as mesh:
        bob, token = mesh["bob"], (await mesh["alice"].agents.add("helper", chat=["bob"])).token
        await flip(mesh, "alice", store=True)
        await chat(bob, "alice", "for the agent")
        task = await bob.tasks.invoke("alice", "count", {"n": 1}, timeout=0)
        await mesh.settle()
        assert calls == []
        for store in (False, True, False):
            alice = await flip(mesh, "alice", store=store)
        assert (calls, (await bob.tasks.get(task.id)).state) == ([1], "completed")
        assert texts(await mail(alice.services[Agents].acting(token))) == ["for the agent"]


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_a_catching_up_that_was_cut_off_goes_on_later(mesh, monkeypatch, is_cancelled):
    async with store_at(mesh.directory / "alice") as alice:
        bob = await mesh.start("bob")
        await bob.contacts.add((await alice.contacts.invite()).link, "alice")
        for text in "12345":
            await chat(bob, "alice", text)
        await until(lambda: bob.contacts.get("alice").state == "accepted")
        await level(alice, bob)

    def once_only(database, recorders, take):
        if any(each.types == ["chat"] for each in taken):
            raise RuntimeError("cut off")
        commit(database, recorders, lambda snapshot: taken.extend(new := take(snapshot)) or new)
        if is_cancelled and any(each.types == ["chat"] for each in taken):
            trio.from_thread.run_sync(scope.cancel)

    taken, commit, scope = [], backlog.commit_recorded, trio.CancelScope()
    monkeypatch.setattr(backlog, "_STRIDE", 1)
    ending = scope if is_cancelled else pytest.raises(RuntimeError, match="cut off")
    with monkeypatch.context() as patch, ending:
        patch.setattr(backlog, "commit_recorded", once_only)
        async with whole(mesh.directory / "alice"):
            pytest.fail("it was not cut off")
    async with settled_store(mesh.directory / "alice"):
        pass
    async with whole(mesh.directory / "alice") as alice:
        assert await inbox(alice) == [*"12345"]


@pytest.mark.slow
async def test_a_message_that_damage_hid_from_the_catching_up_comes_in_later(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await mesh.stop(alice)
    async with store_at(home := alice.store.directory) as alice:
        sent = await chat(bob, "alice", "hidden")
        await until(lambda: len(bob.messages.recent().items) == 2)
        with alice.store.read() as snapshot:
            event = snapshot.timeline.get(bytes.fromhex(sent.id))
        (entry,) = alice.store.logs.read(Run(event.log, event.channel), event.seq, 1)
    await mesh.stop(bob)
    overwrite_from(home / "logs.mdb", entry.payload, len(entry.payload))
    (home / "views.mdb").unlink()
    async with whole(home) as alice:
        assert alice.status().damaged
    bob, alice = await mesh.start("bob"), await mesh.start("alice")
    await until(lambda: not alice.status().damaged and alice.status().settled)
    await mesh.stop(alice)
    async with whole(home) as alice:
        assert await inbox(alice) == ["hidden"]


@pytest.mark.slow
async def test_a_message_that_became_void_meanwhile_is_kept_as_void():
    async with open_mesh("alice", "bob", "bob/stolen") as mesh:
        await flip(mesh, "alice", store=True)
        mesh.partition("bob")
        await chat(mesh["bob/stolen"], "alice", "send money")
        await mesh.settle()
        await mesh["bob"].devices.revoke("stolen")
        mesh.heal()
        await mesh.settle()
        alice = await flip(mesh, "alice", store=False)
        assert (await inbox(alice), texts(alice.messages.void())) == ([], ["send money"])


async def test_compacting_a_store_leaves_no_erased_text(tmp_path):
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        home, (secret, _) = (
            alice.store.directory,
            [await chat(bob, "alice", text) for text in ("quixotic", "kept")],
        )
        await alice.vault.use(tmp_path / "vault")
        await alice.notes.write("gone.md", "zeppelin " * 50)
        await alice.notes.write("kept.md", "plums")
        (tmp_path / "vault" / "gone.md").unlink()
        await alice.vault.scan()
        await mesh.settle()
        alice = await flip(mesh, "alice", store=True)
        await bob.messages.erase(secret.id)
        await mesh.settle()
        assert "search.db" in files_holding(home, b"quixotic")
        assert "vault.db" in files_holding(home, b"zeppelin")
        await alice.logs.compact()
        assert files_holding(home, b"quixotic") == files_holding(home, b"zeppelin") == []

        alice = await flip(mesh, "alice", store=False)
        assert texts(await alice.messages.search("kept")) == await inbox(alice) == ["kept"]
        assert [each.path for each in (await alice.knowledge.search("plums")).items] == ["kept.md"]
        assert (await alice.logs.verify()).ok


@pytest.mark.slow
async def test_views_that_a_store_lost_bring_agents_no_old_mail_and_contacts_no_reply(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    token, home = (await alice.agents.add("helper", chat=["bob"])).token, alice.store.directory
    await chat(bob, "alice", "old")
    await until(lambda: alice.messages.recent().items)
    await mesh.stop(alice)
    lose_views(home)
    async with store_at(home) as alice:
        await alice.store.settle()
        new = await chat(bob, "alice", "new")
        await until(lambda: bob.messages.recent().items[0].author == alice.address)
        assert bob.messages.recent().items[0].in_reply_to == new.id
    async with whole(home) as alice:
        assert await inbox(alice) == ["old", "new"]
        assert texts(await mail(alice.services[Agents].acting(token))) == ["new"]
        assert (await alice.logs.verify()).ok


@pytest.mark.slow
async def test_views_that_a_store_mended_lose_nothing(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await mesh.stop(alice)
    async with store_at(home := alice.store.directory) as alice:
        await chat(bob, "alice", "quixotic")
        await until(lambda: len(bob.messages.recent().items) == 2)
        flip_in(home / "views.mdb", b"quixotic")
        assert (await alice.logs.verify()).mended == ["views.mdb"]
    async with whole(home) as alice:
        assert await inbox(alice) == ["quixotic"]


async def test_a_store_counts_as_malformed_only_what_it_reads(tmp_path):
    async with whole(tmp_path) as node:
        await node.store.write(Post(Channel.own(node.address), "kith.marks", "read", "nonsense"))
        assert node.status().malformed == 1
    async with settled_store(tmp_path) as node:
        assert node.status().malformed == 0
    async with whole(tmp_path) as node:
        assert node.status().malformed == 1


@pytest.mark.slow
async def test_a_store_that_mends_a_fork_repeats_its_messages_but_not_its_shares(mesh, tmp_path):
    alice, bob = await mesh.friends("alice", "bob")
    await mesh.stop(alice)
    copy = shutil.copytree(tmp_path / "alice", tmp_path / "copy")
    alice = await mesh.start("alice")
    await chat(alice, "bob", "one history")
    await until(lambda: bob.messages.recent().items)
    await mesh.stop(alice)
    async with whole(copy) as alice:
        await chat(alice, "bob", "another")
        await alice.vault.use(tmp_path / "vault")
        await alice.notes.write("shared/plums.md", "Ripe")
        await alice.vault.mark("shared", "friends")
        await alice.shares.add("shared", "bob")
        await alice.store.settle()
        with alice.store.read() as snapshot:
            assert any(map(snapshot.timeline.channels, UNREPEATED))
    async with store_at(copy) as alice:
        await until(lambda: "another" in texts(bob.messages.recent()))
        await level(alice, bob)
        assert alice.status().forked and bob.mirrors.offered().items == []


@pytest.mark.slow
async def test_followed_authors_take_no_strangers_places_in_a_store(monkeypatch):
    monkeypatch.setattr("kithmesh.features.core.access.access.MAX_STRANGER_LOGS", 1)
    async with open_mesh("alice") as mesh:
        bob = await mesh.add("bob", contact=False)
        await bob.posts.publish("Text", title="plums", audience="public")
        await mesh["alice"].follows.follow(bob.identity.get().card)
        await mesh.settle()
        assert (await mesh["alice"].posts.feed()).items
        assert not (await flip(mesh, "alice", store=True)).status().requests_full


@pytest.mark.slow
async def test_a_takeover_by_a_store_brings_the_agents_and_their_mail(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.agents.add("helper", chat=["bob"])
    backup, phrase = b"".join([piece async for piece in alice.back_up()]), alice.phrase()
    await mesh.stop(alice)
    await restore(phrase, home := mesh.directory / "again", file=io.BytesIO(backup))
    async with store_at(home) as alice:
        await alice.devices.take_over()
        await level(alice, bob)
        await chat(bob, "alice", "for the agent")
        await until(lambda: len(bob.messages.recent().items) == 2)
    async with whole(home) as alice:
        await alice.store.settle()
        agent = alice.services[Agents].acting(alice.agents.token("helper").token)
        assert alice.agents.get("helper").device == alice.identity.get().device
        assert texts(await mail(agent)) == ["for the agent"]


@pytest.mark.slow
async def test_a_friend_whom_a_store_blocks_cannot_read_later_posts():
    async with open_mesh("alice", "bob", "carol") as mesh:
        for name in ("bob", "carol"):
            await mesh[name].follows.follow("alice")
        await mesh["alice"].posts.publish("Text", title="early")
        await mesh.settle()
        await (await flip(mesh, "alice", store=True)).contacts.update("bob", trust="blocked")
        await (await flip(mesh, "alice", store=False)).posts.publish("Text", title="late")
        await mesh.settle()
        feeds = [await mesh[name].posts.feed() for name in ("bob", "carol")]
        bobs, carols = ([post.title for post in feed.items] for feed in feeds)
        assert ("late" in bobs, carols) == (False, ["late", "early"])


@pytest.mark.slow
@pytest.mark.parametrize("work", ["verify", "compact"])
async def test_the_released_home_answers_the_same_after_a_time_as_a_store(tmp_path, work):
    home = unpack(tmp_path)
    with back_then():
        async with settled_store(home, projections=APP["projections"]) as node:
            await getattr(node.logs, work)()
            assert (node.status().crashes, node.status().malformed) == ([], 0)
    async with opened(home) as node:
        await check_answers(node)


async def story(seed, *, flips):
    """What alice knows once her peers have done many things, each while she could be reached."""
    calls, rng, flipping = [], random.Random(seed), random.Random(-seed)

    @tool
    def count(n: int) -> int:
        """Notes a call."""
        return calls.append(n) or n

    async with open_mesh("alice", "bob", "carol", tools=[count]) as mesh:
        room, sent, heard, cursor = await mesh["bob"].rooms.create("trip", ["alice"]), [], [], None
        for name in ("bob", "carol"):
            await mesh["alice"].follows.follow(name)
        await hire(mesh, "alice", chat=["carol"])
        for n in range(40):
            name, act = rng.choice(["bob", "carol"]), rng.choice("ccccrfpetk")
            peer, is_store = mesh[name], not hasattr(mesh["alice"], "messages")
            if act == "c":
                sent.append((peer, await chat(peer, "alice", f"word {n}")))
            elif act == "r":
                await chat(mesh["bob"], room.id, f"word {n}")
            elif act == "f":
                await chat(
                    peer, "alice", f"word {n}", attachments=[await peer.files.add(b"%d" % n)]
                )
            elif act == "p":
                await peer.posts.publish("Text", title=f"post {n}")
            elif act == "e" and sent:
                author, message = sent.pop(rng.randrange(len(sent)))
                await author.messages.erase(message.id)
            elif act == "t":
                await peer.tasks.invoke("alice", "count", {"n": n}, timeout=0)
            elif act == "k":
                await rng.choice([mesh["alice"].logs.rebuild, mesh["alice"].logs.compact])()
            await mesh.settle()
            if not is_store:
                heard += await inbox(mesh["alice"], cursor)
            cursor = mesh["alice"].status().cursor
            if flips and flipping.random() < 0.3:
                await flip(mesh, "alice", store=flipping.random() < 0.6)
        alice = await flip(mesh, "alice", store=False)
        heard, kept = heard + await inbox(alice, cursor), await inbox(alice)
        assert [text for text in heard if text in kept] == kept
        assert (await alice.logs.verify()).ok and alice.status().crashes == []
        token = alice.agents.token("helper").token
        return {
            "inbox": kept,
            "unread": {each.alias: each.unread for each in alice.messages.conversations().items},
            "found": sorted(texts(await alice.messages.search("word", limit=100))),
            "feed": [post.title for post in (await alice.posts.feed()).items],
            "files": sorted((each.size, each.state) for each in alice.files.list().items),
            "mail": texts(await mail(alice.services[Agents].acting(token))),
            "calls": sorted(calls),
        }


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
async def test_a_node_that_flips_at_random_ends_as_one_that_was_always_whole(seed):
    assert await story(seed, flips=True) == await story(seed, flips=False)

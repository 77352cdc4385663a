import json
import shutil

import pytest
import trio
from automerge import core

from kithmesh.api import Invalid, Text, TooLarge, open_node
from kithmesh.store import Run
from kithmesh.store.channels import Edit
from kithmesh.store.documents import changes
from kithmesh.store.documents.changes import START, Action, Operation

from ..helpers import body_of, copy, flip
from ..rooms import ROOM, agreed, append, channels, patch, put, room_of, splice, value


def delete(*path):
    return {"op": "delete", "path": list(path)}


async def apart(mesh, *patches):
    """Each node makes its patches while cut off. Returns the value that they come to."""
    mesh.partition(*mesh.nodes)
    for node, own in zip(mesh.nodes, patches, strict=True):
        for op in own:
            await patch(node, op)
    mesh.heal()
    await mesh.settle()
    return (await agreed(*mesh.nodes))["doc"].value


async def test_two_who_each_create_a_container_end_with_one_that_holds_both():
    """Rule 16."""
    async with room_of("alice", "bob") as mesh:
        end = await apart(
            mesh,
            [
                append("todo", "a"),
                put("deep", "er", "a", 1),
                put("l", ["a"]),
                splice("t", 0, 0, "a"),
            ],
            [
                put("todo", []),
                append("todo", "b"),
                put("deep", {"er": {"b": 2}}),
                put("l", ["b"]),
                put("t", ""),
                splice("t", 0, 0, "b"),
            ],
        )
        assert sorted(end["todo"]) == sorted(end["l"]) == sorted(end["t"]) == ["a", "b"]
        assert end["deep"] == {"er": {"a": 1, "b": 2}}


async def test_a_container_made_again_is_empty_and_is_again_one():
    """Rule 16."""
    async with room_of("alice", "bob") as mesh:
        await apart(mesh, [append("todo", "old"), put("n", 5), append("rows", {})], [])
        for _ in range(2):
            again = [[delete("todo"), append("todo", x), put("n", [x])] for x in "ab"]
            end = await apart(mesh, *again)
            assert sorted(end["todo"]) == sorted(end["n"]) == ["a", "b"]
            await apart(mesh, [put("n", 5)], [])
        end = await apart(mesh, *([append("rows", 0, "tags", x)] for x in "ab"))
        assert sorted(end["rows"][0]["tags"]) == ["a", "b"]


async def test_of_two_strings_put_at_once_one_wins_whole():
    async with room_of("alice", "bob") as mesh:
        end = await apart(mesh, [put("title", "Alps")], [put("title", "Coast")])
        assert end["title"] in ("Alps", "Coast")


async def test_ops_do_what_they_say_in_code_points():
    async with room_of("alice") as mesh:
        (alice,) = mesh.nodes
        rich = {"n": None, "b": False, "i": -(2**63), "f": 0.5, "s": "", "l": [[], {}, [1.0, True]]}
        await patch(alice, put("rich", rich), put("t", "a👩‍👩‍👧e\u0301z"))
        await patch(
            alice,
            splice("t", 1, 5, "😀"),
            splice("t", 3, 1, ""),
            {"op": "insert", "path": ["rich", "l", 0], "value": "first"},
            delete("rich", "l", 1),
            put("rich", "l", 2, [True, 1]),
        )
        found = await value(alice)
        assert repr(found["rich"]["l"]) == "['first', {}, [True, 1]]"
        assert found == {"t": "a😀ez", "rich": rich | {"l": found["rich"]["l"]}}


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (splice("text", 4, 0, "x"), "outside a text of 3"),
        (splice("text", 2, 2, ""), "outside a text of 3"),
        (splice("text", -1, 0, "x"), "outside"),
        (splice("list", 0, 0, "x"), "a list, not a text"),
        (splice("text", 0, 0, "\ud800"), "text"),
        (append("text", 1), "a text, not a list"),
        (put("list", 1, "x"), "outside a list of 1"),
        (put("list", -1, "x"), "outside"),
        (put("list", "key", "x"), "nothing in a list"),
        (put("number", "key", "x"), "nothing in a value"),
        (put("new", 0, "x"), "nothing in a map"),
        (put(5), "whole document"),
        (put("", 1), "a key is"),
        (put("a", 2**63), "64 bits"),
        (put("a", float("nan")), "not finite"),
        (put(*"a" * 65, 1), "nested"),
        (put("a", "x" * 300_000), "split it"),
        (delete("absent"), "nothing there"),
        (delete("absent", "below"), "nothing at"),
        ({"op": "put", "path": ["a"]}, "needs `value`"),
        ({"op": "put", "path": "a", "value": 1}, "`path` is a list"),
        ({"op": "put", "path": [True], "value": 1}, "`path` is a list"),
        ({"op": "increment", "path": ["a"]}, "increment"),
    ],
    ids=range(23),
)
async def test_a_bad_op_is_named_and_changes_nothing(op, cause):
    async with room_of("alice") as mesh:
        (alice,) = mesh.nodes
        await patch(alice, put("text", "abc"), put("list", [1]), put("number", 1))
        before = await alice.documents.get(ROOM)
        with pytest.raises(Invalid, match=f"^op 1 .*{cause}") as raised:
            await patch(alice, append("fine", 1), op)
        assert (raised.value.item, await alice.documents.get(ROOM)) == (1, before)
        await patch(alice, put("after", 1))
        assert await value(await mesh.restart(alice)) == before.value | {"after": 1}


async def test_a_batch_is_all_or_nothing_and_unknown_heads_are_refused():
    async with room_of("alice") as mesh:
        (alice,) = mesh.nodes
        with pytest.raises(Invalid, match=r"^item 1: op 0"):
            await alice.documents.patch_batch(ROOM, [[put("a", 1)], [delete("b")]])
        for heads in (["ab" * 32], ["nonsense"], "ab" * 32):
            with pytest.raises(Invalid, match=r"^heads"):
                await patch(alice, put("a", 1), heads=heads)
        with pytest.raises(TooLarge):
            await patch(alice, put("a", {str(n): [] for n in range(8001)}))
        assert await value(alice) == {}
        first, _ = await alice.documents.patch_batch(ROOM, [[put("a", 1)], [put("a", 2)]])
        assert (await alice.documents.get(ROOM, heads=first.heads)).value == {"a": 1}


async def test_an_edit_at_earlier_heads_means_what_it_meant_there():
    async with room_of("alice") as mesh:
        (alice,) = mesh.nodes
        old = await patch(alice, put("t", "hello world"))
        await patch(alice, splice("t", 0, 0, "oh, "))
        mine = await patch(alice, splice("t", 6, 5, "there"), heads=old)
        await patch(alice, splice("t", 11, 0, "!"), heads=mine)
        assert await value(alice) == {"t": "oh, hello there!"}
        assert (await alice.documents.get(ROOM, heads=[mine[0][:8]])).value == {"t": "hello there"}
        assert (await alice.documents.get(ROOM, heads=[])).value == {}


async def test_the_history_says_who_changed_what_and_gives_each_earlier_value():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await patch(alice, put("todo", [{"what": "tent"}]))
        await mesh.settle()
        await patch(
            bob, {"op": "insert", "path": ["todo", 0], "value": 1}, put("todo", 1, "done", True)
        )
        await patch(
            bob,
            {"op": "splice", "path": ["todo", 1, "what"], "index": 1, "delete": 2, "text": "ar"},
        )
        await patch(bob, delete("todo"))
        await mesh.settle()
        history = (await agreed(alice, bob))["history"]
        assert [each.author for each in history] == [alice.address, *[bob.address] * 3]
        assert [[tuple(dict(e).values()) for e in each.effects] for each in history] == [
            [
                ("put", ["todo"], [], 0),
                ("insert", ["todo", 0], {}, 0),
                ("put", ["todo", 0, "what"], "tent", 0),
            ],
            [("insert", ["todo", 0], 1, 0), ("put", ["todo", 1, "done"], True, 0)],
            [("splice", ["todo", 1, "what"], "ar", 2)],
            [("delete", ["todo"], None, 0)],
        ]
        earlier = await alice.documents.get(ROOM, heads=[history[2].head])
        assert earlier.value == {"todo": [1, {"what": "tart", "done": True}]}
        page = await alice.documents.history(ROOM, order="desc", limit=3)
        rest = await alice.documents.history(ROOM, order="desc", after=page.next)
        assert (page.items + rest.items, rest.next) == (history[::-1], None)


async def test_a_with_block_is_one_change_that_merges_and_a_follower_sees_it():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        async with alice.documents.edit(ROOM) as doc:
            doc["notes"] = "pack light"
            doc.setdefault("todo", []).extend([{"what": "tent"}, "stove"])
        await mesh.settle()
        following = bob.documents.follow(ROOM)
        assert (await anext(following)).value["notes"] == "pack light"
        async with alice.documents.edit(ROOM) as doc:
            tent = doc["todo"][0]
            doc["todo"].insert(0, "map")
            tent["done"] = True
            doc["todo"].remove("stove")
            doc["todo"] += ["rope"]
            doc["notes"] += ", walk far"
            doc["notes"] = "P" + doc["notes"][1:]
            await patch(bob, splice("notes", 5, 0, "very "))
            await mesh.settle()
        with pytest.raises(KeyError):
            async with alice.documents.edit(ROOM) as doc:
                doc["lost"] = 1
                del doc["absent"]
        await mesh.settle()
        assert (await anext(following)).value == {
            "notes": "Pack very light, walk far",
            "todo": ["map", {"what": "tent", "done": True}, "rope"],
        }
        assert len((await agreed(alice, bob))["history"]) == 3
        async with trio.open_nursery() as nursery:
            nursery.start_soon(patch, alice, put("live", 1))
            assert "live" in (await anext(following)).value


async def test_a_draft_is_plain_dictionaries_and_lists():
    def change(doc):
        doc["fresh"] = fresh = []
        fresh.append(1)
        doc["renamed"] = doc.pop("map")
        doc["rows"].reverse()
        doc["rows"][0]["n"] += 10
        doc["numbers"] = [*sorted(doc["numbers"]), True]
        doc["words"].sort()
        doc["words"][0] += "!"
        doc |= {"copy": doc["renamed"].copy(), "title": doc["words"][1]}

    first = {"map": {"a": [1]}, "rows": [{"n": 1}, {"n": 2}, {"n": 3}], "numbers": [3, 1]}
    first |= {"words": ["b", "c", "a"], "title": "old"}
    async with room_of("alice") as mesh:
        await patch(mesh["alice"], put(first))
        async with mesh["alice"].documents.edit(ROOM) as doc:
            change(doc)
        change(first)
        assert json.dumps(await value(mesh["alice"]), sort_keys=True) == json.dumps(
            first, sort_keys=True
        )


async def test_two_changes_to_one_word_leave_both_words_whole():
    async with room_of("alice", "bob") as mesh:
        await apart(mesh, [put("t", "Meet on Monday")], [])
        mesh.partition("alice")
        for node, day in zip(mesh.nodes, ("Friday", "Tuesday"), strict=True):
            async with node.documents.edit(ROOM) as doc:
                doc["t"] = Text(f"Meet on {day}")
        assert (await apart(mesh, [], []))["t"] in (
            "Meet on Friday Tuesday",
            "Meet on Tuesday Friday",
        )


async def foreign(node, write, actor=None):
    """A change made by the library itself, on the node's document."""
    document = core.Document.load(await node.documents.export(ROOM))
    document.set_actor(actor or node.store.logs.own + b"12345678")
    with document.transaction() as transaction:
        write(transaction)
    return document.get_last_local_change().raw_bytes


def setting(key, kind=core.ScalarType.Int, to=1):
    return lambda transaction: transaction.put(core.ROOT, key, kind, to)


async def post(node, *raws):
    await node.store.write(*(Edit(channels(node)[0], [raw]) for raw in raws))


async def test_damaged_and_hostile_changes_are_set_aside_alike_and_the_room_goes_on():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        await patch(alice, put("a", 1))
        await mesh.settle()
        own, sound = mallory.store.logs.own, await foreign(mallory, setting("sound"))
        number = await foreign(mallory, setting("c"), own + b"counter!")
        bad = [
            # The library panics at writing a counter, so an integer's type is changed to that.
            changes.chunk(body_of(number).replace(b"\x7f\x14\x01", b"\x7f\x18\x01")),
            await foreign(mallory, setting("b", core.ScalarType.Bytes, b"x"), own + b"bytes..."),
            await foreign(mallory, setting("forged"), alice.store.logs.own + b"12345678"),
            await foreign(mallory, setting("as a container"), b"c" * 32),
            await foreign(mallory, setting("same actor and seq")),
            flip(sound, len(sound) - 1),
            sound[:-3],
            b"",
        ]
        await post(mallory, sound, *bad)
        await mesh.settle()
        for node in (bob, mallory):
            await patch(node, append("after", 1))
        await mesh.settle()
        doc = (await agreed(*mesh.nodes))["doc"]
        assert (doc.value, doc.set_aside) == ({"a": 1, "sound": 1, "after": [1, 1]}, len(bad))
        assert core.extract(core.Document.load(await bob.documents.export(ROOM))) == doc.value


async def test_a_change_that_reaches_outside_its_dependencies_counts_nowhere():
    """Rule 15. Alice holds the list that it uses, and bob does not yet."""
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        mesh.partition(bob)
        await patch(alice, append("rows", []))
        await mesh.settle()
        document = core.Document.load(await alice.documents.export(ROOM))
        *_, last = document.get_changes([])
        inner = Operation((last.start_op, last.actor_id), START, True, Action.SET)
        await post(mallory, changes.encode([], mallory.store.logs.own + bytes(8), 1, 1, [inner]))
        await mesh.settle()
        await copy(
            mallory.store.logs, bob.store.logs, Run(mallory.store.logs.own, channels(bob)[0])
        )
        await bob.store.settle()
        assert [(await n.documents.get(ROOM)).set_aside for n in (alice, bob)] == [1, 1]
        mesh.heal()
        await mesh.settle()
        assert (await agreed(*mesh.nodes))["doc"].value == {"rows": [[]]}


async def test_edits_built_on_both_branches_of_a_forked_log_reach_everyone(tmp_path):
    """Rule 14.

    carol  common -- one -- (alice builds on it)
    twin          \\- other, more -- (bob builds on it)
    """
    async with room_of("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        await patch(carol, put("common", 1))
        await mesh.settle()
        home = shutil.copytree(carol.store.directory, tmp_path / "twin")
        mesh.partition(bob)
        await patch(carol, put("one", 1))
        await mesh.settle()
        async with open_node(home, api=None, online=False) as twin:
            await patch(twin, put("other", 1))
            await patch(twin, put("more", 1))
            await copy(twin.store.logs, bob.store.logs, Run(twin.store.logs.own, channels(bob)[0]))
        await bob.store.settle()
        await patch(alice, put("alice", 1))
        await patch(bob, put("bob", 1))
        mesh.partition(carol)
        await mesh.settle()
        assert alice.status().forked == bob.status().forked != []
        doc = (await agreed(alice, bob))["doc"]
        assert sorted(doc.value) == ["alice", "bob", "common", "more", "one", "other"]
        assert await (await mesh.restart(alice)).documents.get(ROOM) == doc

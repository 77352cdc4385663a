import pytest

from kithmesh.api import Invalid, Outgoing

from ..mesh import chat, level, texts

CORPUS = [
    "Café Straße tickets for the train",
    "我们明天去北京开会",
    "東京タワーへ行きましょう",
    "京都でｶﾚｰを食べた",
    "서울에서 만나요",
    "พรุ่งนี้ไปกรุงเทพ",
    "नमस्ते दुनिया",
    "Привет, МИР",
    "ship it🚀 or NOT",
    "用Python写的",
    "a\0hidden word",
]
QUERIES = {
    "cafe": [0],
    "CAFE\u0301": [0],
    "strasse": [0],
    "train tickets": [0],
    '"train tickets"': [],
    '"the train"': [0],
    "tick": [],
    "tick*": [0],
    "北京": [1],
    "京": [3, 2, 1],
    "京北": [],
    "明天 开会": [1],
    "東京": [2],
    "タワー": [2],
    "カレー": [3],
    "行きましょう": [2],
    "サ": [],
    "서울": [4],
    "กรุงเทพ": [5],
    "दुनिया": [6],
    "द": [],
    "мир": [7],
    "🚀": [8],
    "python": [9],
    "Python写": [9],
    "hidden": [10],
    "NOT": [8],
    "ship OR train": [],
    "words:ship": [],
    'it" (': [8],
    "-": [],
    "*": [],
    "'; DROP TABLE texts; --": [],
    "ship\0": [8],
    "＂ship": [8],
}


async def test_search_in_many_scripts_where_no_query_is_an_operator(mesh):
    node = await mesh.start("node", online=False)
    for text in CORPUS:
        await chat(node, "self", text)
    found = {
        query: [*map(CORPUS.index, texts(await node.messages.search(query)))] for query in QUERIES
    }
    assert found == QUERIES
    with pytest.raises(Invalid):
        await node.messages.search("  ")


async def test_search_covers_any_body_is_paged_and_can_keep_to_one_peer(mesh):
    alice, bob, _ = nodes = await mesh.friends("alice", "bob", "carol")
    await bob.messages.send_batch(
        [Outgoing(to="alice", type="t", body={"deep": [{"n": f"needle {n}"}]}) for n in range(5)]
    )
    await chat(alice, "carol", "a needle")
    await level(*nodes)
    first = await alice.messages.search("needle", limit=4)
    rest = await alice.messages.search("needle", limit=4, after=first.next)
    assert (len({m.id for m in first.items + rest.items}), rest.next) == (6, None)
    assert texts(await alice.messages.search("needle", peer="carol")) == ["a needle"]
    assert (await alice.messages.search("deep")).items == []


@pytest.mark.parametrize("lost", ["search.db", "views.mdb", "garbled search.db"])
async def test_a_lost_derived_file_is_made_again(mesh, lost):
    node = await mesh.start("node", online=False)
    await node.messages.erase((await chat(node, "self", "needle gone")).id)
    await chat(node, "self", "needle kept")
    await node.store.settle()
    await mesh.stop(node)
    path = mesh.directory / "node" / lost.split()[-1]
    if lost.startswith("garbled"):
        path.write_bytes(b"not a database" * 1000)
    else:
        path.unlink()
    node = await mesh.start("node", online=False)
    assert texts(await node.messages.search("needle")) == ["needle kept"]

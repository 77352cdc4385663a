"""Real typing, from Joseph Gentle's editing-traces (CC BY 4.0)."""

import pytest

from ..helpers import public_data
from ..rooms import ROOM, admit, room_of, splice, value


def ops_of(txn):
    return [splice("text", *patch[:3]) for patch in txn["patches"]]


async def texts_of(mesh):
    await admit(mesh, mesh["alice"], "newcomer")
    docs = [await node.documents.get(ROOM) for node in mesh.nodes]
    assert docs == [docs[0]] * len(docs) and not docs[0].set_aside
    return docs[0].value["text"]


async def replay_concurrent(txns):
    """Each edit is made by its agent's node, at just the heads that the agent had seen."""
    async with room_of("alice", "bob") as mesh:
        heads, start = [], 0
        while start < len(txns):
            first, end = txns[start], start + 1
            while end < len(txns) and (txns[end]["agent"], txns[end]["parents"]) == (
                first["agent"],
                [end - 1],
            ):
                end += 1
            if any(txns[parent]["agent"] != first["agent"] for parent in first["parents"]):
                await mesh.settle()
            at = [head for parent in first["parents"] for head in heads[parent]]
            patches = [ops_of(txn) for txn in txns[start:end]]
            done = await mesh.nodes[first["agent"]].documents.patch_batch(ROOM, patches, heads=at)
            heads, start = heads + [each.heads for each in done], end
        return await texts_of(mesh)


async def replay_sequential(txns):
    async with room_of("alice", "bob") as mesh:
        for start in range(0, len(txns), 5000):
            patches = [ops_of(txn) for txn in txns[start : start + 5000]]
            await mesh["alice"].documents.patch_batch(ROOM, patches)
        written = (await value(mesh["alice"]))["text"]
        assert await texts_of(mesh) == written
        return written


async def test_the_start_of_one_authors_typing():
    txns, text = public_data("seph-blog1.json.gz")["txns"][:3000], ""
    for at, delete, inserted in (patch for txn in txns for patch in txn["patches"]):
        text = text[:at] + inserted + text[at + delete :]
    assert await replay_sequential(txns) == text


async def test_the_start_of_two_authors_typing_at_once():
    txns = public_data("friendsforever.json.gz")["txns"][:1500]
    patches = [patch for txn in txns for patch in txn["patches"]]
    assert len(await replay_concurrent(txns)) == sum(len(p[2]) - p[1] for p in patches)


@pytest.mark.slow
async def test_all_of_one_authors_typing():
    trace = public_data("seph-blog1.json.gz")
    assert await replay_sequential(trace["txns"]) == trace["endContent"]


@pytest.mark.slow
async def test_all_of_two_authors_typing_at_once():
    trace = public_data("friendsforever.json.gz")
    assert await replay_concurrent(trace["txns"]) == trace["endContent"]

"""Deleting the derived files loses nothing, repeats nothing and lifts no guard."""

import io
import shutil
import tarfile

import pytest

from kithmesh.api import NeedsApproval, reactor, restore
from kithmesh.features.agents.agents import Agents
from kithmesh.features.core.news import News
from kithmesh.features.data.reactors import Reactors

from ..agents.helpers import mail
from ..helpers import ROOT, until
from ..mesh import chat, level, texts

DERIVED = ("views.mdb*", "search.db*", "vault.db*")


def delete(home, *patterns):
    for path in [path for pattern in patterns for path in home.glob(pattern)]:
        path.unlink()


async def confined(mesh):
    """Alice's agent may read every conversation, until it is given Bob's mail."""
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    await chat(carol, "alice", "carol's secret")
    await level(alice, carol)
    terms = {"chat": ["bob"], "peers": ["*"], "sensitivity": "private"}
    token = (await alice.agents.add("helper", **terms)).token
    backup = b"".join([piece async for piece in alice.back_up()])
    await chat(bob, "alice", "tell me what carol said")
    assert len(await mail(alice.services[Agents].acting(token), wait=30)) == 1
    return alice, bob, token, backup


@pytest.mark.parametrize("lost", [DERIVED, (*DERIVED, "state.journal"), ("state.journal",)])
async def test_an_agent_stays_confined(mesh, lost):
    alice, bob, token, _ = await confined(mesh)
    await mesh.stop(alice)
    delete(mesh.directory / "alice", *lost)
    alice = await mesh.start("alice")
    assert alice.agents.get("helper").audience == [bob.address]
    with pytest.raises(NeedsApproval):
        await alice.services[Agents].acting(token).messages.conversation("carol")


async def test_an_agent_is_confined_by_mail_that_came_after_the_backup(mesh):
    alice, bob, _, backup = await confined(mesh)
    await restore(alice.phrase(), mesh.directory / "new", file=io.BytesIO(backup))
    new = await mesh.start("new", online=False)
    for run, head in alice.store.logs.heads.items():
        while (held := new.store.logs.head(run).count) < head.count:
            await new.store.logs.accept(alice.store.logs.batch(run, held).verify())
    await new.store.settle()
    assert new.agents.get("helper").audience == [bob.address]


async def test_a_new_agent_of_an_old_name_is_not_confined(mesh):
    alice, *_ = await confined(mesh)
    await alice.agents.revoke("helper")
    await alice.agents.add("helper")
    assert alice.agents.get("helper").audience == []


async def past(node):
    with node.store.read() as snapshot:
        arrivals = list(snapshot.timeline.arrivals())
    return arrivals, (await node.messages.inbox()).items, node.agents.get("helper").waiting


@pytest.mark.parametrize(
    "how", ["deleted", "garbled", "older", "deleted after a rebuild", "deleted after a crash"]
)
async def test_cursors_mail_and_reactions_outlive_the_views(mesh, how):
    seen, home = [], mesh.directory / "alice"

    @reactor("count", stream="orders")
    async def count(event, _):
        seen.append(event.body)

    alice, bob, carol = await mesh.friends("alice", "bob", "carol", reactors=[count])
    token = (await alice.agents.add("helper", chat=["*"])).token
    async with alice.store.engine.exclusive():
        shutil.copy(home / "views.mdb", mesh.directory / "older")
    for number in range(3):
        for peer in (carol, bob):
            await chat(peer, "alice", f"mail {number}")
            await level(alice, peer)
        await alice.streams.append("orders", "order", number)
    await until(lambda: len(seen) == 3 and alice.services[Reactors].idle)
    if "rebuild" in how:
        await alice.logs.rebuild()
    await mesh.stop(bob)
    await mesh.stop(carol)
    await alice.store.settle()
    before = await past(alice)
    unstopped = {name: (home / name).read_bytes() for name in ("state.journal", "state.wal")}
    await mesh.stop(alice)

    delete(home, *DERIVED)
    for name, data in unstopped.items() if "crash" in how else ():
        (home / name).write_bytes(data)
    if how == "garbled":
        (home / "views.mdb").write_text("garbage" * 5000)
    elif how == "older":
        shutil.copy(mesh.directory / "older", home / "views.mdb")
    alice = await mesh.start("alice", reactors=[count], online=False)
    arrivals, *rest = await past(alice)
    assert (arrivals[: len(before[0])], *rest) == before
    assert texts(await mail(alice.services[Agents].acting(token))) == ["mail 0"]
    await alice.streams.append("orders", "order", "new")
    await until(lambda: "new" in seen)
    assert seen == [0, 1, 2, "new"]


async def test_the_journal_does_not_grow_with_rows_that_are_overwritten(mesh):
    node, home = await mesh.start("node", online=False), mesh.directory / "node"
    for number in range(100):
        row = bytes([number]) * 100_000
        await node.store.engine.edit(lambda now, row=row: now.records("test").put(b"key", row))
    await until(lambda: (home / "state.journal").stat().st_size < 5 << 20)
    await mesh.stop(node)
    delete(home, *DERIVED)
    with (await mesh.start("node", online=False)).store.read() as snapshot:
        assert snapshot.records("test").get(b"key") == row


async def test_compacting_leaves_nothing_that_was_erased_in_any_file(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    token = (await alice.agents.add("helper", chat=["bob"])).token
    sent = await chat(bob, "alice", "xylophone")
    await mail(alice.services[Agents].acting(token), wait=30)
    await alice.store.engine.edit(lambda now: now.records("test").put(b"key", b"xylophone"))
    await alice.store.engine.edit(lambda now: now.records("test").delete(b"key"))
    await bob.messages.erase(sent.id)
    await level(alice, bob)
    await alice.logs.compact()
    await mesh.stop(alice)
    files = [each for each in (mesh.directory / "alice").rglob("*") if each.is_file()]
    assert [each.name for each in files if b"xylophone" in each.read_bytes()] == []


async def test_a_crash_between_the_journal_and_the_views_repeats_no_arrival(mesh):
    node, home = await mesh.start("node", online=False), mesh.directory / "node"
    await chat(node, "self", "one")
    await node.store.settle()
    shutil.copy(home / "views.mdb", mesh.directory / "before")
    await chat(node, "self", "two")
    cursor = node.services[News].cursor
    await mesh.stop(node)
    shutil.copy(mesh.directory / "before", home / "views.mdb")
    (home / "state.wal").touch()  # which only a clean stop removes
    node = await mesh.start("node", online=False)
    assert (texts(node.messages.conversation("self")), node.services[News].cursor) == (
        ["one", "two"],
        cursor,
    )
    assert (await node.logs.verify()).ok


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
async def test_a_journal_that_a_power_cut_left_short_is_made_whole(mesh, kept):
    node, home = await mesh.start("node", online=False), mesh.directory / "node"
    await node.messages.erase((await chat(node, "self", "one")).id)
    await node.store.settle()
    cursor = node.services[News].cursor
    await mesh.stop(node)
    whole = (home / "state.journal").read_bytes()
    (home / "state.journal").write_bytes(whole[: int(len(whole) * kept)])
    await mesh.stop(await mesh.start("node", online=False))
    delete(home, "views.mdb")
    assert (await mesh.start("node", online=False)).services[News].cursor == cursor


@pytest.mark.parametrize("source", ["home", "backup"])
async def test_the_past_of_a_home_of_the_first_format_outlives_its_views(mesh, source):
    folder, home = ROOT / "tests/fixtures/1", mesh.directory / source
    with tarfile.open(folder / "home.tar.xz") as archive:
        archive.extractall(mesh.directory / "home", filter="data")
    if source == "backup":
        with (folder / "backup").open("rb") as file:
            await restore((mesh.directory / "home/owner.key").read_text(), home, file=file)

    async def opened():
        node = await mesh.start(source, online=False)
        await node.store.settle()
        with node.store.read() as snapshot:
            found = list(snapshot.timeline.arrivals()), list(snapshot.txn["records"].scan())
        assert (await node.logs.verify()).ok
        await mesh.stop(node)
        return found

    before = await opened()
    delete(home, *DERIVED)
    assert await opened() == before

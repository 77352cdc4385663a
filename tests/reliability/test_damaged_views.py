"""Damage to what is derived is never served, and `verify` and `doctor` find and mend it."""

import json
import random
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import trio

from kithmesh.api import Conflict, Projection, StoreFailed
from kithmesh.features.core.news import News
from kithmesh.store import structure
from kithmesh.store.database import Database

from ..damage import flush
from ..fixtures.answers import answers as fixture_answers
from ..helpers import ROOT
from ..mesh import chat, level, texts
from ..vault.helpers import lay
from .first_format import TABLES, to_first_format

PAY = "pay 01000"


class Last(Projection):
    name, stream = "last", "orders"

    def apply(self, event, view):
        view["last"] = event.body.upper()


def flip_in(path, needle, bit=0):
    """In every copy, of which LMDB keeps old ones too. A node may have the file open."""
    flush(path.with_name("views.mdb"))
    data, at = path.read_bytes(), -1
    assert needle in data
    with path.open("r+b") as file:
        while (at := data.find(needle, at + 1)) >= 0:
            file.seek(at + 4)
            file.write(bytes([data[at + 4] ^ 1 << bit]))


async def filled(mesh):
    node = await mesh.start("node", online=False, projections=[Last])
    await node.identity.rename("Wilhelmina")
    await chat(node, "self", PAY)
    await node.streams.append("orders", "order", "ship 02000")
    await node.store.settle()
    return node, mesh.directory / "node"


async def answers(node):
    await node.store.settle()
    found = await node.messages.search("01000")
    row = (await node.projections.get("last", "last")).value
    return texts(node.messages.conversation("self")), texts(found), node.identity.get().name, row


RIGHT = [PAY], [PAY], "Wilhelmina", "SHIP 02000"


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("needle", [PAY, "SHIP 02000", "Wilhelmina", "arrivals"])
async def test_verify_finds_and_mends_a_flipped_bit(mesh, needle, running):
    node, home = await filled(mesh)
    if not running:
        await mesh.stop(node)
    flip_in(home / "views.mdb", needle.encode())
    node = node if running else await mesh.start("node", online=False, projections=[Last])
    audit = await node.logs.verify()
    assert not audit.ok
    assert (audit.mended, audit.damaged, await answers(node)) == (["views.mdb"], [], RIGHT)
    assert (await node.logs.verify()).ok


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE texts_content SET c0 = 'pay 11000'",
        "UPDATE texts SET words = 'pay 11000'",
        "DELETE FROM texts",
        "DELETE FROM texts_data WHERE id > 10",
    ],
)
async def test_doctor_finds_and_mends_the_search_index(mesh, change):
    node, home = await filled(mesh)
    await mesh.stop(node)
    with closing(sqlite3.connect(home / "search.db")) as db, db:
        db.execute(change)
    node = await mesh.start("node", online=False, projections=[Last])
    (problem,) = (each for each in (await node.doctor.check()).findings if each.level == "problem")
    assert "search.db" in problem.detail
    assert await answers(node) == RIGHT
    assert (await node.doctor.check()).ok


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE contents SET content = replace(content, '01000', '11000')",
        "DELETE FROM contents",
        "UPDATE files SET consent = 'gived'",
    ],
)
async def test_verify_finds_and_mends_the_index_of_the_vault(mesh, change):
    node = await mesh.start("node", online=False)
    await node.vault.use(lay(mesh.directory / "notes", {"bill.md": PAY}))
    await node.vault.scan()
    assert (await node.logs.verify()).ok
    await mesh.stop(node)
    with closing(sqlite3.connect(mesh.directory / "node/vault.db")) as db, db:
        db.execute(change)
    node = await mesh.start("node", online=False)
    assert (await node.logs.verify()).mended == ["vault.db"]
    assert PAY in (await node.knowledge.note("bill.md")).text
    assert (await node.logs.verify()).ok


async def test_a_damaged_row_is_never_served_or_backed_up_and_the_node_mends_it_unasked(mesh):
    node, home = await filled(mesh)
    flip_in(home / "views.mdb", PAY.encode())
    with pytest.raises(StoreFailed, match=r"views\.mdb is damaged"):
        node.messages.conversation("self")
    assert await answers(node) == RIGHT


@pytest.mark.parametrize("needle", [b"Wilhelmina", b"kith.contacts", PAY.encode()])
async def test_a_home_opens_after_a_bit_has_flipped_with_no_write_to_the_file(mesh, needle):
    node, home = await filled(mesh)
    await mesh.stop(node)
    flip_in(home / "views.mdb", needle)
    files = (home / "views.mdb").stat(), (home / "state.journal").stat()
    left = [(each.st_ino, each.st_size, each.st_ctime_ns) for each in files]
    (home / "views.mdb-closed").write_text(repr(left))
    node = await mesh.start("node", online=False, projections=[Last])
    assert (await node.logs.verify()).mended == ["views.mdb"]
    assert await answers(node) == RIGHT


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("needle", [PAY, "ship 02000", "SHIP 02000"])
async def test_mending_keeps_the_sound_views_of_code_that_is_not_loaded(mesh, needle, running):
    node, home = await filled(mesh)
    await mesh.stop(node)
    node = await mesh.start("node", online=False) if running else None
    flip_in(home / "views.mdb", needle.encode())
    node = node or await mesh.start("node", online=False)
    assert (await node.logs.verify()).mended == ["views.mdb"]
    if needle.isupper():
        with pytest.raises(Conflict, match="--app"):
            await answers(node)
    else:
        assert await answers(node) == RIGHT
    await mesh.stop(node)
    assert await answers(await mesh.start("node", online=False, projections=[Last])) == RIGHT
    assert not [*home.glob("views.mdb-damaged*")]


async def test_a_kept_view_that_misses_an_erasure_is_not_served(mesh):
    node, home = await filled(mesh)
    (order,) = (await node.streams.read("orders")).items
    await mesh.stop(node)
    older = (home / "views.mdb").read_bytes()
    node = await mesh.start("node", online=False)
    await node.streams.erase("orders", order.id)
    await mesh.stop(node)
    (home / "views.mdb").write_bytes(older)
    flip_in(home / "views.mdb", PAY.encode())
    with pytest.raises(Conflict, match="--app"):
        await answers(await mesh.start("node", online=False))


@pytest.mark.parametrize("needle", [None, PAY, "ship 02000", "SHIP 02000", "Wilhelmina"])
async def test_damage_from_before_there_were_checksums_is_not_served(mesh, needle):
    node, home = await filled(mesh)
    await mesh.stop(node)
    to_first_format(home)
    if needle:
        flip_in(home / "views.mdb", needle.encode())
    if needle == "SHIP 02000":
        await mesh.stop(await mesh.start("node", online=False))
    node = await mesh.start("node", online=False, projections=[Last])
    assert await answers(node) == RIGHT
    assert (await node.logs.verify()).mended == (["views.mdb"] if needle else [])


@pytest.mark.parametrize("table", ["new_ids", "names", "cursors"])
async def test_a_key_damaged_before_there_were_checksums_loses_and_repeats_no_mail(mesh, table):
    alice, bob = await mesh.friends("alice", "bob")
    sent = await chat(bob, "alice", PAY)
    await level(alice, bob)
    await mesh.stop(alice)
    to_first_format(home := mesh.directory / "alice")
    with closing(Database(home / "views.mdb", TABLES, 1, "")) as views, views.write() as txn:
        for key, row in [*txn[table].scan()]:
            if table != "names" or key.startswith(b"<"):
                txn[table].delete(key)
                txn[table].put(key[:-2] + bytes([key[-2] ^ 64]) + key[-1:], row)
    alice = await mesh.start("alice", online=False)
    assert (await alice.logs.verify()).mended == ["views.mdb"]
    assert texts(await alice.messages.inbox()) == [PAY]
    assert alice.messages.get(sent.id).author == bob.address


@pytest.mark.parametrize("place", ["bodies", "a page's header"])
async def test_damage_in_a_home_of_the_first_format_is_found_at_its_conversion(mesh, place):
    folder = ROOT / "tests/fixtures/1"
    with tarfile.open(folder / "home.tar.xz") as archive:
        archive.extractall(mesh.directory / "home", filter="data")
    # A page begins with its number.
    needle = b"dtext" if place == "bodies" else (49).to_bytes(8, "little") + b"\0\0\1\0"
    flip_in(mesh.directory / "home/views.mdb", needle)
    node = await mesh.start("home", online=False)
    await node.store.settle()
    expected = json.loads((folder / "expected.json").read_text())["answers"]
    assert await fixture_answers(node) == expected
    assert (await node.logs.verify()).mended == ["views.mdb"]


@pytest.mark.parametrize("running", [False, True])
async def test_sound_cursors_are_kept_when_the_journal_and_a_view_are_both_damaged(mesh, running):
    node, home = await filled(mesh)
    await node.messages.erase((await chat(node, "self", "one")).id)
    await node.store.settle()
    cursor = node.services[News].cursor
    if not running:
        await mesh.stop(node)
    flip_in(home / "state.journal", b"arrivals")
    flip_in(home / "views.mdb", PAY.encode())
    node = node if running else await mesh.start("node", online=False)
    assert not (await node.logs.verify()).ok
    assert (node.services[News].cursor, (await node.logs.verify()).ok) == (cursor, True)


async def test_a_damaged_key_that_no_read_meets_is_mended_unasked(mesh):
    node, home = await filled(mesh)
    await node.store.engine.edit(lambda now: now.records("test").put(b"the guard", b"on"))
    flip_in(home / "views.mdb", b"the guard")
    await node.store.views_check.scrub(trio.lowlevel.checkpoint)
    await node.store.settle()
    with node.store.read() as snapshot:
        assert snapshot.records("test").get(b"the guard") == b"on"


async def test_a_damaged_journal_is_found_and_made_again(mesh):
    node, home = await filled(mesh)
    flip_in(home / "state.journal", b"arrivals")
    assert (await node.logs.verify()).mended == ["state.journal"]
    assert (await node.logs.verify()).ok


@pytest.mark.parametrize("table", ["events", "views", "typed", "authors"])
async def test_a_row_that_is_missing_is_found_by_folding_the_logs_again(mesh, table):
    node, _ = await filled(mesh)
    await node.store.engine.edit(lambda now: now.txn[table].delete(now.txn[table].keys()[0]))
    assert (await node.logs.verify()).mended == ["views.mdb"]
    assert await answers(node) == RIGHT


async def test_no_alarm_is_raised_by_large_values_that_shrank_in_place(mesh):
    def write(snapshot):
        for key in range(200):
            for size in (20_000, 5000):
                snapshot.records("test").put(bytes([key]), bytes(size))

    node = await mesh.start("node", online=False)
    await node.store.engine.edit(write)
    assert (await node.logs.verify()).ok


async def test_no_alarm_is_raised_while_peers_write_or_a_projection_is_not_loaded(mesh):
    alice, bob = await mesh.friends("alice", "bob", projections=[Last])
    await alice.streams.append("orders", "order", "one")
    await mesh.stop(alice)
    alice = await mesh.start("alice")
    await alice.contacts.add(bob.identity.get().card)
    await level(alice, bob)

    async def write(node, to):
        for number in range(20):
            sent = await chat(node, to, f"text {number}")
            if number % 3 == 0:
                await node.messages.erase(sent.id)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(write, alice, "bob")
        nursery.start_soon(write, bob, "alice")
        for _ in range(3):
            assert (await alice.logs.verify()).ok
    assert (await alice.projections.get("last", "last")).value == "ONE"


@pytest.mark.parametrize("seed", range(2))
async def test_whichever_bits_flip_the_home_opens_and_answers_rightly(mesh, seed):
    rng, (node, home) = random.Random(seed), await filled(mesh)
    for _ in range(5):
        cursor = node.services[News].cursor
        await mesh.stop(node)
        for name in ("views.mdb", "search.db"):
            data = bytearray((home / name).read_bytes())
            # Most of a small file is empty. Pages begin with what gives them their structure.
            used = [at for at, byte in enumerate(data) if byte or at % 4096 < 16]
            for at in rng.sample(used, rng.choice([1, 3, 30])):
                data[at] ^= 1 << rng.randrange(8)
            (home / name).write_bytes(data)
        node = await mesh.start("node", online=False, projections=[Last])
        assert (texts(node.messages.conversation("self")), node.services[News].cursor) == (
            [PAY],
            cursor,
        )
        await node.logs.verify()
        assert await answers(node) == RIGHT
        assert (await node.logs.verify()).ok


async def test_large_files_are_checked_after_two_crashes_in_a_row_and_in_a_copy(mesh, monkeypatch):
    checked, check = set(), structure._PageCheck

    def noting(file, size):
        checked.add(Path(file.name).name)
        return check(file, size)

    async def checked_at_start(name):
        checked.clear()
        node = await mesh.start(name, online=False, projections=[Last])
        found = set(checked)
        assert await answers(node) == RIGHT
        await mesh.stop(node)
        return found

    monkeypatch.setattr(structure, "_SMALL_BYTES", 0)
    monkeypatch.setattr(structure, "_PageCheck", noting)
    monkeypatch.setattr(structure.UseMark, "clear", lambda _: None)
    node, home = await filled(mesh)
    await mesh.stop(node)
    found = []
    for _ in range(4):
        (home / "views.mdb-closed").unlink()
        found.append(await checked_at_start("node"))
    shutil.copytree(home, mesh.directory / "copy")
    assert await checked_at_start("copy") == {"logs.mdb", "views.mdb"}
    for name in ("logs.mdb", "views.mdb"):
        assert [name in each for each in found] in ([True, False] * 2, [False, True] * 2)

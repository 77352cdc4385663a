import random
import subprocess
import sys

import lmdb
import pytest
import trio

from kithmesh.base.errors import Forbidden, Invalid, NewerFormat, StoreFailed, TooLarge
from kithmesh.store import Draft, Logs, database
from kithmesh.store.log import MAX_PAYLOAD

from .. import oracle
from ..helpers import A, B, C, copy, files_holding, flip, new_key, own, payloads


@pytest.mark.parametrize("seed", range(4))
async def test_any_mix_of_appends_reads_back_after_reopening(tmp_path, seed):
    draw, key, written = random.Random(seed), new_key(), []
    for _ in range(3):
        with Logs(tmp_path / "log", key) as logs:
            for _ in range(60):
                drafts = [
                    Draft(
                        draw.choice([A, B, C]),
                        [
                            draw.randbytes(draw.choice([0, 32, 256, 256, 256, 9000, 40000]))
                            for _ in range(draw.choice([1, 1, 7]))
                        ],
                        draw.random() < 0.5,
                    )
                    for _ in range(draw.randint(1, 3))
                ]
                await logs.append(*drafts)
                written += [(d.channel, d.erasable, each) for d in drafts for each in d.payloads]
    with Logs(tmp_path / "log", key) as logs:
        held = list(logs.scan(key.public))
        assert [(channel, e.erasable, e.payload) for channel, e in held] == written
        assert [e.position for _, e in logs.scan(key.public, 100)] == [*range(100, len(written))]
        leaves = [oracle.leaf(channel, e.seq, e.erasable, e.payload) for channel, e in held]
        assert logs.checkpoint(key.public).root == oracle.root(leaves)
        in_a = [each for channel, _, each in written if channel == A]
        assert [e.payload for e in logs.read(own(logs), 13, 40)] == in_a[13:53]
        assert logs.verify() == []


async def test_concurrent_writers_share_one_commit(create):
    logs, checkpoints = create(), []

    async def write(n):
        checkpoints.append(await logs.append(Draft(A, [bytes([n])])))

    async with trio.open_nursery() as nursery:
        for n in range(64):
            nursery.start_soon(write, n)
    assert sorted(payloads(logs, own(logs))) == [bytes([n]) for n in range(64)]
    assert {checkpoint.size for checkpoint in checkpoints} == {64}


async def test_nothing_is_acknowledged_or_served_until_its_commit_has_ended(create, monkeypatch):
    """Rule 1. The transaction is complete when the disk fails it."""
    logs, told = create(), []
    await logs.append(Draft(A, [b"safe"]))
    logs.listeners.append(told.append)
    with monkeypatch.context() as patch:
        patch.setattr("kithmesh.store.log.commit.Commit.finish", _fail)
        with pytest.raises(StoreFailed, match="check the disk"):
            await logs.append(Draft(A, [b"lost"]))
    assert (told, logs.checkpoint(logs.own).size) == ([], 1)
    await logs.append(Draft(A, [b"next"]))
    assert payloads(logs, own(logs)) == [b"safe", b"next"]
    assert logs.verify() == []
    flags = logs._database.env.flags()
    assert flags["sync"] and flags["metasync"] and not flags["map_async"]


def _fail(_):
    raise lmdb.DiskError("no space left")


async def test_a_full_map_fails_clearly_and_reads_go_on(create, monkeypatch):
    monkeypatch.setattr(database, "MAP_BYTES", 1 << 20)
    logs = create()
    await logs.append(Draft(A, [b"kept"]))
    with pytest.raises(StoreFailed, match="all that it can"):
        await logs.append(Draft(A, [bytes(MAX_PAYLOAD)]))
    assert payloads(logs, own(logs)) == [b"kept"]


@pytest.mark.parametrize(
    ("drafts", "error"),
    [
        ([], Invalid),
        ([Draft(A, [])], Invalid),
        ([Draft(b"short", [b"x"])], Invalid),
        ([Draft(A, [b"fine"]), Draft(A, ["text"])], Invalid),
        ([Draft(A, [b"fine", bytes(MAX_PAYLOAD + 1)])], TooLarge),
    ],
)
async def test_a_bad_append_adds_nothing(create, drafts, error):
    logs = create()
    with pytest.raises(error):
        await logs.append(*drafts)
    assert (await logs.append(Draft(A, [bytes(MAX_PAYLOAD)]))).size == 1


async def test_an_erased_payload_leaves_every_proof_standing(create, tmp_path):
    alice, bob = create(), create()
    texts = [b"text number %03d " % n * 20 for n in range(200)]
    checkpoint = await alice.append(Draft(A, texts), Draft(A, [b"for good"], erasable=False))
    await alice.erase(own(alice), [0, 70, 71, 199])
    kept = [None if n in (0, 70, 71, 199) else text for n, text in enumerate(texts)]
    assert payloads(alice, own(alice)) == [*kept, b"for good"]
    assert (alice.checkpoint(alice.own), alice.verify()) == (checkpoint, [])
    with pytest.raises(Forbidden):
        await alice.erase(own(alice), [1, 200])
    await alice.compact()
    assert files_holding(tmp_path, texts[70]) == []
    await alice.append(Draft(A, [b"more"]))
    await copy(alice, bob, own(alice))
    assert payloads(bob, own(alice)) == [*kept, b"for good", b"more"]


async def test_the_audit_notices_any_changed_byte_of_any_row(tmp_path):
    key, path = new_key(), tmp_path / "log"
    with Logs(path, key) as logs:
        for n in range(10):
            await logs.append(Draft(A, [b"payload %d" % n]), Draft(B, [b"other"]))

    def change(table, row, value):
        with (
            lmdb.open(str(path), subdir=False, max_dbs=64, sync=False) as env,
            env.begin(write=True) as txn,
        ):
            txn.put(row, value, db=env.open_db(table, txn))

    with lmdb.open(str(path), subdir=False, max_dbs=64) as env, env.begin(write=True) as txn:
        rows = [(t, *row) for t in (b"packs", b"tiles") for row in txn.cursor(env.open_db(t, txn))]
    for table, row, value in rows:
        for index in range(0, len(value), 1 if table == b"packs" else 7):
            change(table, row, flip(value, index))
            with Logs(path, key) as logs:
                found = logs.verify()
            assert found, (table, row, index)
            if b"payload 7" in value and index >= value.index(b"payload 7"):
                assert [(d.run, d.seq, d.position) for d in found] == [((key.public, A), 7, 14)]
        change(table, row, value)


async def test_nothing_is_signed_on_top_of_a_damaged_tree(tmp_path):
    key, path = new_key(), tmp_path / "log"
    with Logs(path, key) as logs:
        await logs.append(Draft(A, [b"one", b"more"]))
    leaf = oracle.leaf(A, 0, True, b"one")
    path.write_bytes(path.read_bytes().replace(leaf, flip(leaf, 0)))
    with Logs(path, key) as logs, pytest.raises(StoreFailed, match="kith verify"):
        await logs.append(Draft(A, [b"two"]))


def test_a_newer_store_is_refused_and_left_alone(tmp_path):
    database.Database(tmp_path / "log", ["future"], version=3, remedy="").close()
    before = (tmp_path / "log").read_bytes()
    with pytest.raises(NewerFormat, match="upgrade"):
        Logs(tmp_path / "log", new_key())
    assert (tmp_path / "log").read_bytes() == before


def test_a_second_process_cannot_open_the_logs(tmp_path):
    code = "import sys, pathlib, kithmesh.store as s; s.Logs(pathlib.Path(sys.argv[1]), None)"
    with Logs(tmp_path / "log", new_key()):
        other = subprocess.run(
            [sys.executable, "-P", "-c", code, tmp_path / "log"], capture_output=True
        )
    assert b"already in use" in other.stderr


def test_the_log_library_stands_alone():
    code = "import sys, kithmesh.store, kithmesh.sync; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert not [
        name for name in loaded if name.startswith(("fastapi", "kithmesh.features", "kithmesh.api"))
    ]


async def test_compacting_touches_no_file_of_a_similar_name(tmp_path):
    (tmp_path / "notes.new").write_text("the user's own")
    with Logs(tmp_path / "notes.mdb") as logs:
        await logs.append(Draft(A, [b"kept"]))
        await logs.compact()
        assert payloads(logs, own(logs)) == [b"kept"]
    assert (tmp_path / "notes.new").read_text() == "the user's own"

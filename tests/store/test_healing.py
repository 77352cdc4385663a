"""Raw logs with a bit flipped anywhere in their rows."""

import mmap
import random
import shutil
from functools import partial

import pytest

from kithmesh.api import StoreFailed
from kithmesh.store import Draft, Logs, Run
from kithmesh.store.log import Mender
from kithmesh.sync import Share, replicate

from ..damage import GARBLE, flip_in, tables_of
from ..helpers import A, B, C, Wire, copy, flip, new_key, own, payloads, until

ERASED = [3, 40]


def texts(name, count):
    return [b"%s %03d " % (name, n) * 60 for n in range(count)]


async def fill(writer, *readers):
    """Three channels, interleaved, in packs and in tails. Readers have two of them."""
    for one, two in zip(texts(b"a", 70), texts(b"b", 70), strict=True):
        await writer.append(Draft(A, [one]), Draft(B, [two], erasable=False), Draft(C, [b"c"]))
    for reader in readers:
        for channel in (A, B):
            await copy(writer, reader, own(writer, channel))


def held(logs):
    return {run: payloads(logs, run) for run in logs.heads}


async def heal(logs, peer):
    channels = [A, B, C]
    async with (
        replicate(peer, Share({logs.own: channels}), listen="127.0.0.1:0") as source,
        replicate(logs, Share({peer.own: channels}), dial={peer.own: source.endpoint}),
    ):
        await until(lambda: not logs.damage and not logs.suspects)


def spots(path, table, draw, count):
    """Places in keys, in the first bytes of rows, and anywhere in them."""
    with tables_of(path) as rows_of:
        rows = rows_of(table)
    for _ in range(count):
        key, row = draw.choice(rows)
        index = draw.choice((draw.randrange(min(12, len(row))), draw.randrange(len(row))))
        # LMDB puts a key's length before it, and a large row on pages of its own.
        keyed = len(key).to_bytes(2, "little") + key
        whole = row if len(row) > 1500 else keyed + row
        in_row = whole, len(whole) - len(row) + index
        yield draw.choice(((keyed, 2 + draw.randrange(len(key))), in_row, in_row))


@pytest.mark.parametrize("count", [3, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize("table", ["packs", "tiles", "heads"])
@pytest.mark.parametrize("whose", ["own", "another's"])
async def test_any_flipped_bit_is_refused_until_a_peer_has_healed_it(tmp_path, whose, table, count):
    keys, paths = [new_key(), new_key()], [tmp_path / "writer", tmp_path / "reader"]
    with Logs(paths[0], keys[0]) as writer, Logs(paths[1], keys[1]) as reader:
        await fill(writer, reader)
        # The peer keeps what the other has erased.
        victim = int(whose != "own")
        await (writer, reader)[victim].erase(own(writer), ERASED)
        await (writer, reader)[victim].compact()
        before = held((writer, reader)[victim])
    draw, path = random.Random(f"{whose} {table} {count}"), tmp_path / "victim"
    for needle, index in spots(paths[victim], table, draw, count):
        shutil.copy(paths[victim], path)
        flip_in(path, needle, index, 1 << draw.randrange(8))
        shutil.copy(paths[1 - victim], tmp_path / "peer")
        with Logs(path, keys[victim]) as logs, Logs(tmp_path / "peer", keys[1 - victim]) as peer:
            for run, expected in before.items():
                try:
                    assert payloads(logs, run) == expected
                    assert all(batch.verify() for batch in logs.batches(run))
                except StoreFailed as error:
                    assert run.channel.hex()[:12] in str(error)
            logs.verify()
            await heal(logs, peer)
            assert {run: payloads(logs, run) for run in before} == before
            assert (logs.verify(), logs.stops, peer.stops) == ([], {}, {})
            await logs.append(Draft(A, [b"more" * 5000]))
        with Logs(path, keys[victim]) as logs:
            assert logs.verify() == []


def in_lmdb_s_pages(data):
    """The headers of pages, their pointers to nodes, and the headers of those."""
    number = partial(int.from_bytes, byteorder="little")
    for page in range(2 * mmap.PAGESIZE, len(data), mmap.PAGESIZE):
        if number(data[page : page + 8]) == page // mmap.PAGESIZE:
            yield from range(page, page + 16)
            is_of_nodes = data[page + 10] in (1, 2)
            for at in range(page + 16, page + number(data[page + 12 : page + 14]), 2)[:3]:
                node = page + number(data[at : at + 2])
                yield from (at, at + 1, *range(node, node + 8)) if is_of_nodes else ()


@pytest.mark.parametrize("count", [6, pytest.param(200, marks=pytest.mark.slow)])
async def test_a_flipped_bit_in_lmdb_s_pages_is_healed_or_named(create, tmp_path, count):
    peer, key, path, healed = create(), new_key(), tmp_path / "victim", 0
    with Logs(path, key) as logs:
        await fill(logs, peer)
        await copy(logs, peer, own(logs, C))
        await logs.compact()
        before = held(logs)
    data, draw = path.read_bytes(), random.Random(count)
    for place in draw.sample(list(in_lmdb_s_pages(data)), count):
        path.write_bytes(flip(data, place, draw.randrange(8)))
        try:
            logs = Logs(path, key)
        except StoreFailed as error:
            assert "victim is damaged" in str(error)
            continue
        with logs:
            logs.verify()
            await heal(logs, peer)
            assert (held(logs), logs.verify()) == (before, [])
            await logs.append(Draft(A, [b"more" * 5000]))
            healed += 1
    assert healed > count // 2


async def test_a_head_that_is_garbled_whole_is_found_again_from_its_rows(tmp_path):
    with Logs(path := tmp_path / "log", key := new_key()) as logs:
        await logs.append(Draft(A, written := texts(b"a", 10)))
        head = logs.head(own(logs)).encode()
    path.write_bytes(path.read_bytes().replace(head, random.Random(0).randbytes(len(head))))
    with Logs(path, key) as logs:
        assert logs.head(own(logs)).count == 10
        assert payloads(logs, own(logs)) == written


async def test_a_peer_gets_all_before_a_damaged_entry_and_no_damaged_byte(create, tmp_path):
    alice, bob = create(), create()
    await alice.append(Draft(A, written := texts(b"a", 100)))
    flip_in(tmp_path / "0.mdb", written[60], 9, GARBLE)
    await Wire(alice, bob).pump()
    assert payloads(bob, own(alice)) == written[:60]


async def test_what_is_appended_after_a_damaged_tail_is_sound(create, tmp_path):
    alice = create()
    await alice.append(Draft(A, [b"the first"]))
    flip_in(tmp_path / "0.mdb", b"the first", -1, 16)
    await alice.append(Draft(A, written := texts(b"a", 100)))
    assert [entry.payload for entry in alice.read(own(alice), 1)] == written


async def test_compacting_refuses_a_damaged_file(create, tmp_path):
    alice = create()
    await alice.append(Draft(A, [b"the only one"]))
    flip_in(tmp_path / "0.mdb", b"the only one")
    with pytest.raises(StoreFailed, match=r"number 0 of channel \w+ is damaged"):
        await alice.compact()


async def test_a_file_keeps_its_key_through_a_flipped_bit(tmp_path):
    with Logs(path := tmp_path / "log") as logs:
        await logs.append(Draft(A, [b"one"]))
        run = Run(logs.own, A)
    with tables_of(path) as rows_of:
        seed = dict(rows_of("secrets"))[b"seed"]
    flip_in(path, seed, 7)
    with Logs(path) as logs:
        assert own(logs) == run


async def test_a_tile_under_a_damaged_key_moves_no_entry(tmp_path):
    key, path = new_key(), tmp_path / "reader"
    with Logs(tmp_path / "writer") as writer:
        with Logs(path, key) as reader:
            for number in range(48):
                await writer.append(Draft(A if number % 2 else C, [b"%d" % number]))
                if number % 2:
                    await copy(writer, reader, own(writer, A))
            before = payloads(reader, run := own(writer, A))
        tile = writer.own + bytes(8) + b"\1"
        flip_in(path, tile, 38, 0x40)
        with Logs(path, key) as reader:
            await reader.survey()
            await Mender(reader).correct()
            await heal(reader, writer)
            assert (payloads(reader, run), reader.verify()) == (before, [])


async def test_a_row_under_a_damaged_key_is_not_packed_out_of_order(tmp_path):
    path, said = tmp_path / "logs", texts(b"a", 60)
    with Logs(path) as logs:
        for text in said[:10]:
            await logs.append(Draft(A, [text]))
        run = own(logs, A)
    flip_in(path, run.key + (5).to_bytes(8), 64)
    with Logs(path) as logs:
        for text in said[10:]:
            await logs.append(Draft(A, [text]))
        await logs.survey()
        await Mender(logs).mend()
        assert (payloads(logs, run), logs.verify()) == (said, [])

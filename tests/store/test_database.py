"""Tables read the same with their rows in LMDB, in memory, or back from the write-ahead log."""

import mmap
import random
import shutil
import threading
import zlib
from contextlib import closing, suppress

import pytest

from kithmesh.base.errors import StoreFailed
from kithmesh.store import Draft, Logs, Run, channel_named
from kithmesh.store.database import Database, FileDamaged
from kithmesh.store.pages import separators_in
from kithmesh.store.projections import ViewsFile
from kithmesh.store.structure import is_well_formed
from kithmesh.store.wal import wal_of

from ..damage import flip_at


class Abandoned(Exception):
    pass


def opened(path):
    return closing(Database(path, ["rows"], 1, "try again"))


def crashed(path, to):
    """A copy of the files as `kill -9` would leave them."""
    shutil.copy(path, to)
    shutil.copy(wal_of(path), wal_of(to))
    return to


def some_key(draw):
    return bytes(draw.choices(b"\0ab\xff", k=draw.randint(1, 3)))


def change(draw, txn, model):
    for _ in range(draw.choice((1, 3, 50))):
        key, kind = some_key(draw), draw.random()
        if kind < 0.6:
            txn["rows"].put(key, value := draw.randbytes(draw.randrange(4)))
            model[key] = value
        elif kind < 0.95:
            assert txn["rows"].delete(key) == (model.pop(key, None) is not None)
        else:
            taken = sorted(row for row in model.items() if row[0].startswith(key))
            assert txn["rows"].take(key) == taken
            for each, _ in taken:
                del model[each]


def compare(draw, txn, model):
    prefix, start = some_key(draw)[:-2], draw.choice((None, some_key(draw)[1:]))
    table = txn["rows"].under(prefix)
    rows = sorted((k[len(prefix) :], v) for k, v in model.items() if k.startswith(prefix))
    onward = [row for row in rows if start is None or row[0] >= start]
    back = [row for row in reversed(rows) if start is None or row[0] <= start]
    assert (list(table.scan(start)), list(table.scan(start, reverse=True))) == (onward, back)
    assert list(table.after(start)) == [row for row in onward if row[0] != start]
    assert list(table.after(start, reverse=True)) == [row for row in back if row[0] != start]
    assert table.last(start) == (back[0] if back else None)
    assert table.first(2, start) == [(prefix + k, v) for k, v in onward if k != start][:2]
    keys = [some_key(draw) for _ in range(5)]
    assert table.get_many(keys) == {k: model[prefix + k] for k in keys if prefix + k in model}
    assert txn.count("rows") == len(model)


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_commits_reads_like_a_dictionary(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("kithmesh.store.database.RECENT_BYTES", 4000)
    draw, model = random.Random(seed), {}
    with opened(path := tmp_path / "a.mdb") as database:
        for turn in range(150):
            with database.read() as earlier, suppress(Abandoned):
                before, scan, tried = dict(model), earlier["rows"].scan(), dict(model)
                begun = [*filter(None, [next(scan, None)])]
                with database.write(small=draw.random() < 0.9) as txn:
                    change(draw, txn, tried)
                    with suppress(Abandoned), txn.nested() as inner:
                        change(draw, inner, inside := dict(tried))
                        if draw.random() < 0.5:
                            raise Abandoned
                        tried = inside
                    compare(draw, txn, tried)
                    with database.read() as meanwhile:
                        compare(draw, meanwhile, before)
                    if draw.random() < 0.2:
                        raise Abandoned
                model = tried
                assert [*begun, *scan] == sorted(before.items())
            with database.read() as txn:
                compare(draw, txn, model)
            if turn % 25 == 24:
                with opened(crashed(path, tmp_path / f"{turn}.mdb")) as copy, copy.read() as txn:
                    assert dict(txn["rows"].scan()) == model
    assert not wal_of(path).exists()
    with opened(path) as database, database.read() as txn:
        assert dict(txn["rows"].scan()) == model


def test_a_reader_on_another_thread_sees_each_commit_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("kithmesh.store.database.RECENT_BYTES", 2000)
    with opened(tmp_path / "a.mdb") as database:

        def write():
            for number in range(600):
                with database.write(small=number % 50 > 0) as txn:
                    txn["rows"].put_many((bytes([n]), number.to_bytes(2)) for n in range(5))

        (writer := threading.Thread(target=write)).start()
        seen = []
        while writer.is_alive():
            with database.read() as txn:
                seen += [{value for _, value in txn["rows"].scan()}]
    assert max(map(len, seen)) == 1
    assert (values := [min(each) for each in seen if each]) == sorted(values)


def test_readers_that_have_ended_take_none_of_lmdbs_slots_however_long_they_are_kept(tmp_path):
    with opened(tmp_path / "a.mdb") as database:
        with database.write() as txn:
            txn["rows"].put_many([(b"a", b""), (b"b", b"")])
        kept = []
        for _ in range(2 * database.env.max_readers()):
            with database.read() as txn:
                kept += txn, (scan := txn["rows"].scan())
                assert next(scan) == (b"a", b"")


@pytest.mark.parametrize("key", [b"", bytes(512)])
def test_a_small_commit_refuses_a_key_that_the_file_could_never_take(tmp_path, key):
    with opened(tmp_path / "a.mdb") as database:
        for _ in range(2):
            with pytest.raises(StoreFailed), database.write(small=True) as txn:
                txn["rows"].put(key, b"")
            with database.write(small=True) as txn:
                txn["rows"].put(b"fine", b"")


def test_rows_of_the_views_end_in_the_crc_of_zlib_and_any_flipped_bit_is_refused(tmp_path):
    draw = random.Random(0)
    rows = sorted((draw.randbytes(9), draw.randbytes(size)) for size in (*range(99), 9999))
    with closing(ViewsFile(tmp_path / "views", tmp_path / "state")) as views, views.write() as txn:
        txn["views"].put_many(rows)
        stored = list(txn.stored("views").scan())
        assert stored == [(k, v + zlib.crc32(k + v).to_bytes(4, "little")) for k, v in rows]
        whole = b"".join(min(stored, key=lambda row: abs(len(row[1]) - 20)))
        flipped = [(int.from_bytes(whole) ^ 1 << n).to_bytes(29) for n in range(8 * 29)]
        for data in (*flipped, *(whole[:size] for size in range(1, 29))):
            txn.stored("views").put(data[:9], data[9:])
            with pytest.raises(Exception, match="checksum") as refusal:
                txn["views"].get(data[:9])
        assert isinstance(views.failure(refusal.value), FileDamaged)


async def test_damage_to_a_logged_commit_is_found_and_the_later_ones_are_kept(tmp_path):
    channel, payloads = channel_named("notes"), [f"entry {n}".encode() for n in range(9)]
    with Logs(path := tmp_path / "a.mdb") as logs:
        for payload in payloads:
            await logs.append(Draft(channel, [payload]))
        copy = crashed(path, tmp_path / "b.mdb")
    flip_at(wal_of(copy), wal_of(copy).read_bytes().index(payloads[4]))
    with Logs(copy) as logs:
        assert logs.suspects == {logs.own}
        assert [damage.seq for damage in logs.verify()] == [4]
        assert [entry.payload for entry in logs.read(Run(logs.own, channel), 5)] == payloads[5:]


async def test_a_copy_that_lacks_its_write_ahead_log_is_refused_until_that_is_there(tmp_path):
    channel, payloads = channel_named("notes"), [b"one", b"two", b"three"]
    with Logs(path := tmp_path / "a.mdb") as logs:
        for payload in payloads:
            await logs.append(Draft(channel, [payload]))
        copy = crashed(path, tmp_path / "b.mdb")
    wal_of(copy).rename(tmp_path / "forgotten")
    for _ in range(2):
        with pytest.raises(StoreFailed, match=r"without b\.mdb-wal, which holds its latest writes"):
            Logs(copy)
    (tmp_path / "forgotten").rename(wal_of(copy))
    # One that was stopped cleanly needs none.
    for whole in (copy, shutil.copy(path, tmp_path / "c.mdb")):
        with Logs(whole) as logs:
            assert [entry.payload for entry in logs.read(Run(logs.own, channel))] == payloads


def test_a_file_that_takes_no_small_commits_can_be_copied_alone(tmp_path):
    with opened(path := tmp_path / "a.mdb") as database:
        with database.write() as txn:
            txn["rows"].put(b"key", b"value")
        copy = shutil.copy(path, tmp_path / "b.mdb")
    with opened(copy) as database, database.read() as txn:
        assert txn["rows"].get(b"key") == b"value"


@pytest.mark.parametrize("step", [-1, 1])
def test_a_branch_whose_key_would_hide_rows_is_found(tmp_path, step):
    draw, keys = random.Random(0), [b"row %d" % n + b"m" * 300 for n in range(100, 400)]
    with closing(Database(path := tmp_path / "file", ["rows"], 1, "")) as database:
        for some in (keys, draw.sample(keys, 100)):
            with database.write() as txn:
                for key in some:
                    txn["rows"].delete(key) or txn["rows"].put(key, b"")
    assert is_well_formed(path)
    data = bytearray(path.read_bytes())
    for page in range(0, len(data), mmap.PAGESIZE):
        if data[page + 10] == 1:  # a branch
            key = min(separators_in(bytes(data[page : page + mmap.PAGESIZE])).values())
            data[data.index(key, page) + 6] += 5 * step
    path.write_bytes(data)
    assert not is_well_formed(path)

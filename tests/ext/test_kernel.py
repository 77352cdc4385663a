import hashlib
import re
import sys
import threading
from array import array
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kithmesh import ext

from .. import oracle
from ..helpers import ROOT, A, B

# The path is chosen once for all of a test's examples.
on_each_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_hardware_is_found_where_the_processor_has_it():
    cpu = Path("/proc/cpuinfo")
    if not cpu.exists():
        pytest.skip("only Linux lists the processor's features in a file")
    flags = set(cpu.read_text().split())
    ni, wide = "sha_ni" in flags, {"avx512f", "avx512bw"} <= flags
    paths = {
        "avx512": wide,
        "sha-ni": ni,
        "sha-ni+avx512": ni and wide,
        "arm-sha2": "sha2" in flags,
    }
    assert ext.sha_paths() == ["portable", *(name for name, has_it in paths.items() if has_it)]


@on_each_path
@given(
    st.lists(st.binary(max_size=700), max_size=9).flatmap(lambda some: st.permutations(some * 20))
)
def test_sha256_equals_hashlib(sha_path, messages):
    assert ext.sha256_many(messages) == [hashlib.sha256(each).digest() for each in messages]


def test_sha256_equals_hashlib_at_every_padding_and_pairing(sha_path):
    data = hashlib.shake_128(b"").digest(1 << 20)
    lengths = [*range(200), 4095, 4096, len(data)]
    for other in (0, 55, 56, 64, 119, 120, 1000):
        messages = [part for length in lengths for part in (data[:length], data[1 : 1 + other])]
        assert ext.sha256_many(messages) == [hashlib.sha256(each).digest() for each in messages]


@on_each_path
@given(
    st.lists(st.binary(max_size=200), min_size=1, max_size=300),
    st.integers(0, 2**47),
    st.booleans(),
)
def test_leaves_equal_the_oracle(sha_path, payloads, first, erasable):
    records = ext.pack_payloads(payloads, erasable, 5)
    leaves = [oracle.leaf(A, first + n, erasable, each) for n, each in enumerate(payloads)]
    assert ext.hash_leaves(A, first, records) == b"".join(leaves)
    entries = ext.unpack_entries(records, first, 10)
    assert [(e.seq, e.position, e.payload) for e in entries] == [
        (first + n, 15 + n, each) for n, each in enumerate(payloads)
    ]
    assert ext.pack_entries(entries, 10) == records
    erased = ext.pack_entries([entry.without_payload() for entry in entries], 10)
    assert ext.hash_leaves(A, first, erased) == b"".join(leaves)


@on_each_path
@given(
    st.integers(1, 700).flatmap(
        lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1))
    )
)
def test_any_part_of_a_tree_climbs_to_its_root_and_can_be_served_again(sha_path, drawn):
    size, positions = drawn[0], sorted(drawn[1])
    leaves = [hashlib.sha256(bytes(n)).digest() for n in range(size)]
    root, tiles = ext.climb(B, array("Q", range(size)).tobytes(), b"".join(leaves), b"", size)
    assert root == oracle.root(leaves)

    packed, held = array("Q", positions).tobytes(), [leaves[at] for at in positions]
    gaps = [oracle.root(leaves[begin:end]) for begin, end in oracle.gap_subtrees(positions, size)]
    assert ext.Nodes(B, tiles.get).gap_hashes(packed, size) == b"".join(gaps)
    again, partial = ext.climb(B, packed, b"".join(held), b"".join(gaps), size)
    assert again == root == oracle.climb(positions, held, gaps, size)
    for at in positions:
        one = array("Q", [at]).tobytes()
        assert ext.Nodes(B, partial.get).gap_hashes(one, size) == ext.Nodes(
            B, tiles.get
        ).gap_hashes(one, size)
    assert all(
        ext.merge_tiles(key, tiles[key], tile) == tiles[key] for key, tile in partial.items()
    )


@given(st.sets(st.integers(0, ext.MAX_SIZE - 1), min_size=1, max_size=5))
def test_the_largest_log_climbs_like_the_oracle(positions):
    positions = sorted(positions)
    gaps = [begin.to_bytes(32) for begin, _ in oracle.gap_subtrees(positions, ext.MAX_SIZE)]
    leaves, packed = [A] * len(positions), array("Q", positions).tobytes()
    root, _ = ext.climb(B, packed, b"".join(leaves), b"".join(gaps), ext.MAX_SIZE)
    assert root == oracle.climb(positions, leaves, gaps, ext.MAX_SIZE)


@settings(max_examples=2000)
@given(st.binary(max_size=40))
def test_records_have_one_encoding_and_other_bytes_are_refused(data):
    count, offset, _ = ext.measure(data, 0, 0, 99, 99)
    entries = ext.unpack_entries(data[:offset], 0, 0)
    assert len(entries) == count
    assert ext.pack_entries(entries, 0) == data[:offset]
    if offset < len(data):
        with pytest.raises(ValueError, match="malformed"):
            ext.hash_leaves(A, 0, data)


@pytest.mark.parametrize(
    ("positions", "leaves", "gaps", "size"),
    [
        ([1, 0], 2, 0, 2),
        ([0, 0], 2, 1, 2),
        ([2], 1, 1, 2),
        ([0], 1, 0, 2),
        ([0], 1, 2, 2),
        ([0], 0, 0, 1),
        ([], 0, 0, 0),
        ([0], 1, 48, 1 << 48),
    ],
)
def test_a_misshapen_proof_is_refused(positions, leaves, gaps, size):
    with pytest.raises(ValueError, match=r"out of|wrong length"):
        ext.climb(B, array("Q", positions).tobytes(), A * leaves, A * gaps, size)


@pytest.mark.parametrize("work", ["hash_leaves", "climb"])
def test_hashing_leaves_the_gil_free(work):
    """The switch interval is endless, so the other thread runs only if the kernel lets go."""
    count = 300_000
    records, positions = ext.pack_payloads([b""] * count, True, 0), array("Q", range(count))
    arguments = (
        (A, 0, records)
        if work == "hash_leaves"
        else (B, positions.tobytes(), A * count, b"", count)
    )
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(100):
            if not ran:
                getattr(ext, work)(*arguments)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_no_source_of_the_kernel_has_a_negative_index():
    """It is built without wraparound, so one would read outside its list."""
    sources = {path.name: path.read_text() for path in (ROOT / "ext").glob("*.p[xy][ix]")}
    found = {name for name, text in sources.items() if re.search(r"\w\[-\d", text)}
    assert "graph.pxi" in sources
    assert found == set()

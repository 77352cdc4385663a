import itertools
import random
from dataclasses import replace

import pytest

from kithmesh import ext
from kithmesh.base.errors import Malformed
from kithmesh.store import Batch, Draft
from kithmesh.store.log import OverQuota, Quota
from kithmesh.store.log.runs import Span

from ..helpers import A, B, copy, flip, own, payloads


@pytest.fixture
async def pair(create):
    """Bob holds three of the nine entries that alice has in channel A."""
    alice, bob = create(), create()
    for n in range(9):
        await alice.append(Draft(B, [b"other"] * (n % 4 + 1)), Draft(A, [b"%032d" % n], n % 2 == 0))
    await copy(alice, bob, own(alice), most=3)
    return alice, bob


async def refused(logs, data):
    before = dict(logs.heads), dict(logs.stops)
    with pytest.raises(Malformed):
        await logs.accept(Batch.decode(data).verify())
    assert (logs.heads, logs.stops) == before


async def test_no_changed_bit_of_a_batch_is_accepted(pair, sha_path):
    alice, bob = pair
    data = alice.batch(own(alice), 3).encode()
    for index, bit in itertools.product(range(len(data)), range(8)):
        await refused(bob, flip(data, index, bit))
    for length in range(len(data)):
        await refused(bob, data[:length])
    await refused(bob, data + b"\0")
    await bob.accept(Batch.decode(data).verify())
    assert payloads(bob, own(alice)) == payloads(alice, own(alice))


def forge(holder, batch, placed, first=None):
    """A batch of (position, entry), with the best proof that a holder of the whole log can give."""
    records, start = b"", 0
    for position, entry in placed:
        # Packing counts the gap from `start`, which moves the entry to the position wanted.
        gap = position - start
        if gap > entry.position:
            records += ext.pack_payloads([entry.payload], entry.erasable, gap)
        else:
            records += ext.pack_entries([entry], entry.position - gap)
        start = position + 1
    span = Span(batch.span.first if first is None else first, len(placed), 0, records)
    with holder._database.read() as txn:
        proof = ext.Nodes(holder.own, txn["tiles"].get).gap_hashes(
            span.positions(), batch.checkpoint.size
        )
    return replace(batch, span=span, gap_hashes=proof).encode()


async def test_no_dropped_swapped_or_repeated_entry_is_accepted(pair):
    alice, bob = pair
    batch = alice.batch(own(alice), 3)
    entries = batch.span.entries()
    honest = [(entry.position, entry) for entry in entries]
    assert forge(alice, batch, honest) == batch.encode()
    for n in range(len(entries) - 1):
        await refused(bob, forge(alice, batch, honest[:n] + honest[n + 1 :]))
        await refused(bob, forge(alice, batch, honest[n + 1 :], first=batch.span.first + n + 1))
    for n, (position, entry) in list(enumerate(honest))[:-1]:
        await refused(
            bob, forge(alice, batch, [*honest[: n + 1], (position + 1, entry), *honest[n + 1 :]])
        )
    for n, m in itertools.combinations(range(1, len(entries)), 2):
        swapped = list(honest)
        swapped[n], swapped[m] = (honest[n][0], entries[m]), (honest[m][0], entries[n])
        await refused(bob, forge(alice, batch, swapped))


async def test_a_batch_that_comes_twice_adds_nothing(pair):
    alice, bob = pair
    for _ in range(2):
        await bob.accept(alice.batch(own(alice), 3).verify())
        await bob.accept(alice.batch(own(alice), 0).verify())
    assert payloads(bob, own(alice)) == payloads(alice, own(alice))


async def test_a_permanent_payload_cannot_be_withheld(pair):
    alice, bob = pair
    batch = alice.batch(own(alice), 3)
    stripped = [(entry.position, entry.without_payload()) for entry in batch.span.entries()]
    await refused(bob, forge(alice, batch, stripped))


async def test_a_refused_batch_spoils_no_other_write_of_its_commit(pair):
    alice, bob = pair
    gapped = bob.queue_batch(alice.batch(own(alice), 6).verify(), Quota())
    too_much = bob.queue_batch(alice.batch(own(alice), 3).verify(), Quota(entries=8))
    await bob.append(Draft(A, [b"mine"]))
    with pytest.raises(Malformed):
        await bob.stored(gapped)
    with pytest.raises(OverQuota):
        await bob.stored(too_much)
    assert (payloads(bob, own(bob)), bob.head(own(alice)).count) == ([b"mine"], 3)


@pytest.mark.parametrize("seed", range(8))
async def test_partial_holders_forward_any_part_to_each_other(create, seed):
    """Each gets stretches from anyone, under checkpoints both newer and older than its own."""
    draw = random.Random(seed)
    author, *holders = (create() for _ in range(5))
    for _ in range(150):
        if draw.random() < 0.3:
            sizes = [draw.choice([1, 1, 3, 40]) for _ in range(draw.randint(1, 4))]
            await author.append(
                *(Draft(draw.choice([A, B]), [draw.randbytes(9)] * n) for n in sizes)
            )
        source, target = draw.choice([author, *holders]), draw.choice(holders)
        await copy(source, target, own(author, draw.choice([A, A, B])), draw.choice([1, 5, 999]))
    for holder, channel in itertools.product(holders, (A, B)):
        held = payloads(holder, own(author, channel))
        assert held == payloads(author, own(author, channel))[: len(held)]
        assert (holder.verify(), holder.stops) == ([], {})
    assert all(holder.head(own(author)).count for holder in holders)


async def test_proofs_cost_nothing_in_a_log_of_one_channel(create):
    alice = create()
    await alice.append(Draft(A, [bytes(256)] * 20_000))
    size = sum(batch.size for batch in alice.batches(own(alice)))
    assert size / 20_000 < 256 + 8

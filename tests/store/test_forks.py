import random
from dataclasses import replace

import pytest

from kithmesh.base.errors import Malformed
from kithmesh.store import Draft, Logs
from kithmesh.store.log import Fork, Retired

from ..helpers import A, B, C, Wire, copy, flip, new_key, own, payloads


@pytest.fixture
def twins(create):
    """Two homes that sign with one key, as after copying a disk."""
    key = new_key()
    return create(key), create(key)


def convicted(logs, log):
    fork = Fork.decode(logs.stops[log].encode())
    fork.check()
    return fork


async def test_two_hashes_for_one_node(twins, tmp_path):
    one, other = twins
    await one.append(Draft(A, [b"same", b"left"]))
    await other.append(Draft(A, [b"same", b"right", b"more"]))
    key = new_key()
    with Logs(tmp_path / "bob", key) as bob:
        await copy(one, bob, own(one))
        await copy(other, bob, own(one))
        await one.append(Draft(A, [b"too late"]))
        await bob.accept(one.batch(own(one), 2).verify())
    with Logs(tmp_path / "bob", key) as bob:
        assert convicted(bob, one.own).one.index == 1
        assert payloads(bob, own(one)) == [b"same", b"left"]


async def test_two_positions_for_one_entry_where_no_node_is_shared(twins, create):
    """
    one:    [A0]
    other:  [B0 B1 B2 B3 A0]    bob is given B0 to B3 as a single hash
    """
    one, other = twins
    bob = create()
    await one.append(Draft(A, [b"x"]))
    await other.append(Draft(B, [b"y"] * 4), Draft(A, [b"x", b"z"]))
    await copy(one, bob, own(one))
    await copy(other, bob, own(one))
    fork = convicted(bob, one.own)
    assert (fork.one.index, fork.other.index, fork.one.leaf.seq) == (0, 4, 0)
    assert payloads(bob, own(one)) == [b"x"]


async def test_a_node_that_only_an_old_checkpoint_covers_still_convicts(twins, create):
    one, other = twins
    bob = create()
    await one.append(Draft(A, [b"a"]), Draft(B, [b"b"] * 7), Draft(B, [b"left"]))
    await copy(one, bob, own(one))
    await one.append(Draft(B, [b"b"] * 7), Draft(A, [b"a"]))
    await copy(one, bob, own(one))
    await other.append(Draft(A, [b"a"]), Draft(B, [b"b"] * 7), Draft(C, [b"right"]))
    await copy(other, bob, own(one, C))
    assert convicted(bob, one.own).one.checkpoint.size == 9


@pytest.mark.parametrize("seed", range(6))
async def test_every_fork_within_a_channel_is_caught(create, seed):
    draw = random.Random(seed)
    bob, carol = create(), create()
    for _ in range(10):
        key, shared = (
            new_key(),
            [Draft(draw.choice([A, B]), [b"x"]) for _ in range(draw.randint(0, 20))],
        )
        for holder, side in ((bob, b"left"), (carol, b"right")):
            rest = [Draft(draw.choice([A, B, B]), [side]) for _ in range(draw.randint(0, 20))]
            with create(key) as branch:
                await branch.append(*shared, *rest, Draft(A, [side]), *rest[: draw.randint(0, 5)])
                await copy(branch, holder, own(branch))
    await Wire(bob, carol).pump()
    for logs in (bob, carol):
        assert len([convicted(logs, log) for log in logs.latest]) == 10


async def test_evidence_cannot_be_made_up(twins, create):
    one, other = twins
    bob = create()
    await one.append(Draft(A, [b"a", b"left"]))
    await other.append(Draft(A, [b"a", b"right"]))
    await copy(one, bob, own(one))
    await bob.accept(other.batch(own(one), 0).verify())
    fork, honest = convicted(bob, one.own), one.prove_inclusion(one.own, 0)
    await bob.append(Draft(A, [b"a", b"bob's"]))
    for made_up in (
        Fork(fork.one, fork.one),
        Fork(fork.one, honest),
        Fork(fork.one, bob.prove_inclusion(bob.own, 1)),
        Fork(fork.one, replace(fork.one, node=flip(fork.one.node, 0))),
    ):
        with pytest.raises(Malformed):
            create().queue_fork(made_up)


async def test_a_home_that_lacks_entries_of_its_own_log_signs_no_more(twins, create):
    """Rule 7, even though nothing has forked yet."""
    original, restored = twins
    bob = create()
    await restored.append(Draft(A, [b"old"]))
    await original.append(Draft(A, [b"old", b"new"]))
    await copy(original, bob, own(original))
    await Wire(restored, bob).pump()
    with pytest.raises(Retired):
        await restored.append(Draft(A, [b"would fork"]))
    assert bob.stops == {}

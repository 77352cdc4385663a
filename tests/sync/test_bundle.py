from io import BytesIO

import pytest

from kithmesh.base.errors import Invalid, NewerFormat
from kithmesh.store import Draft
from kithmesh.sync import Bundle, Peer, write_bundle
from kithmesh.sync.bundle import MAGIC

from ..helpers import A, B, C, flip, own, payloads


async def test_a_bundle_carries_the_runs_asked_for(create):
    alice, bob = create(), create()
    await alice.append(Draft(A, [bytes(300)] * 5000), Draft(B, [b"private"]), Draft(C, [b"c"]))
    data = b"".join(
        write_bundle(
            alice, dict.fromkeys([own(alice), own(alice, C)], 1 << 48), b"it is me", b"bob"
        )
    )
    bundle = Bundle(BytesIO(data))
    assert (bundle.sender, bundle.recipient) == (Peer(alice.own, b"it is me"), b"bob")
    assert len(list(bundle.check())) > 2
    for batch in bundle.batches():
        await bob.accept(batch.verify())
    assert payloads(bob, own(alice)) == payloads(alice, own(alice))
    assert set(bob.heads) == {own(alice), own(alice, C)}
    assert b"private" not in data


async def test_every_changed_byte_and_every_cut_is_noticed(create):
    alice = create()
    await alice.append(Draft(A, [b"one", b"two"]), Draft(B, [b"three"]))
    data = b"".join(write_bundle(alice, dict.fromkeys(alice.heads, 1 << 48), b"it is me", b"bob"))
    for index in range(len(data)):
        for damaged in (flip(data, index), data[:index], data + b"\n"):
            with pytest.raises(Invalid, match=r"damaged|not a bundle"):
                list(Bundle(BytesIO(damaged)).check())


def test_a_newer_bundle_asks_for_an_upgrade():
    with pytest.raises(NewerFormat, match="upgrade"):
        Bundle(BytesIO(MAGIC + b"\2 whatever follows"))

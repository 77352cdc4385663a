"""Keys and validity, including what only a dishonest author would write."""

import random

import pytest
import trio

from kithmesh.base import cbor
from kithmesh.base.errors import Conflict, Invalid, TooLarge
from kithmesh.crypto import Owner
from kithmesh.store import Channel, Draft, Erasure, Post, Run, Topic
from kithmesh.store.channels import MAX_BODY, Keyring, payloads
from kithmesh.store.channels.admission import CLOCK_CEILING
from kithmesh.store.channels.envelope import Envelope
from kithmesh.store.channels.keyring import Basis
from kithmesh.store.channels.payloads import Form

from ..helpers import copy

YEAR_NS = 365 * 86400 * 10**9


def between(one, other):
    return Channel.between(one.me, other.me)


async def say(store, channel, body, **options):
    return (await store.write(Post(channel, "", "note", body, erasable=True, **options)))[0]


async def share(source, target, *channels):
    """Everything that the source holds of its public channel and of these."""
    for channel in (Channel.public(source.me), *channels):
        for run in source.logs.runs_in(channel.id):
            await copy(source.logs, target.logs, run)
    await target.settle()


def events(store, channel):
    with store.read() as snapshot:
        return list(snapshot.timeline.scan(Topic(channel.id, "")))


def bodies(store, channel):
    return [event.body for event in events(store, channel)]


def key_of(store, channel):
    with store.read() as snapshot:
        membership = Basis.of(snapshot.directory.boxes(channel.members), {}, []).encode()
        return Keyring(snapshot.txn).current(channel.id, store.logs.own, membership)


def envelope(clock=1, body="forged", **fields):
    return Envelope(clock, 0, "note", "", None, None, cbor.encode([b"n" * 16, body, []]))._replace(
        **fields
    )


async def forge(store, channel, plain, form=Form.ENVELOPE, erasable=True):
    (payload,) = key_of(store, channel).encrypt_many(form, [cbor.encode(plain)])
    await store.logs.append(Draft(channel.id, [payload], erasable))


@pytest.fixture
async def pair(stores, nursery):
    alice, bob = await stores(nursery), await stores(nursery)
    await share(alice, bob)
    await share(bob, alice)
    await say(alice, between(alice, bob), "first")
    return alice, bob, between(alice, bob)


async def test_only_members_can_read_and_only_members_count(pair, stores, nursery):
    alice, bob, channel = pair
    carol = await stores(nursery)
    await share(alice, carol, channel)
    assert bodies(carol, channel) == []
    assert not any(b"first" in e.payload for _, e in carol.logs.scan(alice.logs.own))
    await carol.introduce(bob.certificate)
    await say(carol, Channel(channel.id, (carol.me, bob.me)), "an intruder")
    await share(alice, bob, channel)
    await share(carol, bob, channel)
    assert bodies(bob, channel) == ["first"]


async def test_an_entry_waits_for_its_certificate_and_its_key(stores, nursery):
    """Alice has only bob's address when she writes, so she can seal nothing to him yet."""
    alice, bob = await stores(nursery), await stores(nursery)
    channel = between(alice, bob)
    await say(alice, channel, "early")
    await copy(alice.logs, bob.logs, Run(alice.logs.own, channel.id))
    await bob.settle()
    assert (bodies(bob, channel), bob.engine.unused()) == ([], (2, 0))
    await share(alice, bob)
    assert (bodies(bob, channel), bob.engine.unused()) == ([], (1, 0))
    await share(bob, alice)
    await share(alice, bob, channel)
    assert (bodies(bob, channel), bob.engine.unused()) == (["early"], (0, 0))


async def test_a_new_device_brings_a_new_key_and_is_given_the_old(stores, nursery):
    owner = Owner.generate()
    alice, bob, phone = (
        await stores(nursery),
        await stores(nursery, owner),
        await stores(nursery, owner),
    )
    channel = between(alice, bob)
    await share(bob, alice)
    await say(alice, channel, 1)
    first = key_of(alice, channel)
    await say(alice, channel, 2)
    assert key_of(alice, channel) == first
    await share(phone, alice)
    await say(alice, channel, 3)
    assert key_of(alice, channel).secret != first.secret
    await share(alice, phone, channel)
    assert bodies(phone, channel) == [1, 2, 3]
    grant = alice.logs.read(Run(alice.logs.own, channel.id))[0].payload
    sealed = dict(cbor.decode(payloads.split(grant)[2])[2])
    assert owner.recovery.unseal(sealed[owner.recovery.public]) == first.secret


async def test_a_ciphertext_copied_into_another_log_does_not_count(pair):
    alice, bob, channel = pair
    await share(alice, bob, channel)
    grant, message = bob.logs.read(Run(alice.logs.own, channel.id))
    await bob.logs.append(
        Draft(channel.id, [grant.payload], False), Draft(channel.id, [message.payload])
    )
    await share(bob, alice, channel)
    assert [event.author for event in events(alice, channel)] == [alice.me]


@pytest.mark.parametrize(
    "plain",
    [
        "not a list",
        envelope(type="x" * 129),
        envelope(clock=-1),
        envelope(sent_at=1 << 62),
        envelope(reply_to=b"short"),
        envelope(content=b"\xff"),
        envelope(content=cbor.encode([b"n", b"bytes are not JSON", []])),
        envelope(content=cbor.encode([b"n", float("nan"), []])),
        envelope(content=cbor.encode([b"n", 1 << 20000, []])),
        envelope(content=cbor.encode([b"n", "x" * 2 * (MAX_BODY // 2 + 99), []])),
        envelope(stream="kith.contacts"),
    ],
    ids=range(11),
)
async def test_an_unusable_entry_is_counted_and_stops_nothing(pair, plain):
    alice, bob, channel = pair
    await forge(alice, channel, plain)
    await alice.logs.append(
        Draft(channel.id, [b"", b"\2" + bytes(40), payloads.header(Form.GRANT)], False)
    )
    await say(alice, channel, "last")
    await share(alice, bob, channel)
    assert (bodies(bob, channel), bob.engine.unused()) == (["first", "last"], (0, 4))


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (b"bytes", Invalid),
        ({1: 2}, Invalid),
        (float("inf"), Invalid),
        ("\ud800", Invalid),
        ("x" * MAX_BODY, TooLarge),
    ],
    ids=range(5),
)
async def test_a_bad_body_writes_nothing_of_its_batch(pair, body, error):
    alice, _, channel = pair
    before = dict(alice.logs.heads)
    with pytest.raises(error):
        await alice.write(Post(channel, "", "note", "fine"), Post(channel, "", "note", body))
    assert alice.logs.heads == before


async def test_whatever_can_be_written_is_valid_for_the_reader(pair):
    alice, bob, channel = pair
    deep = None
    for _ in range(64):
        deep = [deep]
    extremes = [deep, "x" * (MAX_BODY - 5), 2**4096 - 1, -(2**70), -0.0, "\0", {"": {}}]
    for body in extremes:
        await say(alice, channel, body)
    with pytest.raises(Invalid, match="nesting"):
        await say(alice, channel, [deep])
    await share(alice, bob, channel)
    assert bodies(bob, channel) == ["first", *extremes]


async def test_one_idempotency_key_is_one_event_from_any_device(stores, nursery):
    """Rule 8."""
    owner = Owner.generate()
    laptop, phone = await stores(nursery, owner), await stores(nursery, owner)
    channel = Channel.own(laptop.me)
    async with trio.open_nursery() as writers:
        for store in (laptop, laptop, laptop, phone):
            writers.start_soon(
                lambda s=store: say(s, channel, {"a": 1, "b": 2}, idempotency_key="k")
            )
    size = laptop.logs.checkpoint(laptop.logs.own).size
    again = await say(laptop, channel, {"b": 2, "a": 1}, idempotency_key="k")
    assert laptop.logs.checkpoint(laptop.logs.own).size == size
    with pytest.raises(Conflict):
        await say(laptop, channel, "something else", idempotency_key="k")
    for source, target in [(laptop, phone), (phone, laptop)] * 2:
        await share(source, target, channel)
    assert events(laptop, channel) == events(phone, channel)
    assert [event.id for event in events(phone, channel)] == [again.id]

    await phone.write(Erasure(channel, events(phone, channel)[0]))
    await share(phone, laptop, channel)
    for store in (laptop, phone):
        assert bodies(store, channel) == [None]
        held = [entry for run in store.logs.runs_in(channel.id) for entry in store.logs.read(run)]
        assert [entry.payload for entry in held if entry.erasable] in (
            [None] * n for n in (2, 3, 4)
        )
    assert (await say(laptop, channel, {"a": 1, "b": 2}, idempotency_key="k")).erased


async def test_nobody_erases_or_replaces_anothers_event_or_a_key(pair):
    """Rule 8."""
    alice, bob, channel = pair
    await share(alice, bob, channel)
    await say(bob, channel, "second")
    target = events(bob, channel)[0]
    await bob.write(Erasure(channel, target))
    await forge(bob, channel, Envelope(*target[6:])._replace(clock=1 << 61))
    await bob.logs.append(Draft(channel.id, [payloads.encode_erasure([(bob.logs.own, 0)])], False))
    await share(bob, alice, channel)
    await alice.rebuild()
    assert (target.author, target.body) in [
        (e.author, e.body) for e in events(alice, channel) if e.id == target.id
    ]
    assert "second" in bodies(alice, channel)
    assert all(entry.payload for _, entry in alice.logs.scan(bob.logs.own) if not entry.erasable)


async def test_an_erasure_without_a_tombstone_voids_even_an_entry_yet_to_come(pair):
    alice, bob, channel = pair
    await share(alice, bob, channel)
    await alice.logs.append(
        Draft(
            channel.id, [payloads.encode_erasure([(alice.logs.own, 1), (alice.logs.own, 3)])], False
        )
    )
    await forge(alice, channel, envelope())
    await share(alice, bob, channel)
    await alice.settle()
    assert bodies(alice, channel) == bodies(bob, channel) == []


@pytest.mark.parametrize("years", [-50, -3, 30, 10**6])
async def test_a_reply_sorts_after_what_it_answers_whatever_the_clock(pair, years):
    """Rule 9."""
    alice, bob, channel = pair
    real = bob.now_ns
    bob.now_ns = lambda: real() + years * YEAR_NS
    for turn in range(4):
        source, target = (alice, bob) if turn % 2 == 0 else (bob, alice)
        await share(source, target, channel)
        await say(target, channel, turn)
    await share(alice, bob, channel)
    assert bodies(alice, channel) == bodies(bob, channel) == ["first", 0, 1, 2, 3]


@pytest.mark.parametrize(
    "clock", [CLOCK_CEILING, CLOCK_CEILING + 3, CLOCK_CEILING + 7, 2**63 - 1, 2**64 - 1]
)
async def test_no_clock_from_a_peer_makes_honest_writes_invalid(pair, clock):
    """Rule 9."""
    alice, bob, channel = pair
    await forge(alice, channel, envelope(clock))
    await share(alice, bob, channel)
    for n in range(8):
        await say(bob, channel, n)
    await share(bob, alice, channel)
    assert [body for body in bodies(bob, channel) if body != "forged"] == ["first", *range(8)]
    assert ("forged" in bodies(bob, channel)) == (clock < 2**63 - 1)
    assert events(alice, channel) == events(bob, channel)


@pytest.mark.parametrize("seed", range(6))
async def test_the_same_entries_give_the_same_events_in_any_order(stores, nursery, seed):
    """Rule 11. Two more of bob's devices are fed an entry or two at a time, in random order."""
    draw, owner = random.Random(seed), Owner.generate()
    alice, bob, *readers = [await stores(nursery, each) for each in (None, owner, owner, owner)]
    channel = between(alice, bob)
    for source in (bob, *readers):
        await share(source, alice)
        await share(source, bob)
    await share(alice, bob)
    for n in range(40):
        writer, other = draw.sample([alice, bob], 2)
        mine = [e for e in events(writer, channel) if e.author == writer.me and not e.erased]
        if mine and draw.random() < 0.25:
            await writer.write(Erasure(channel, draw.choice(mine)))
        else:
            await say(writer, channel, n)
        if draw.random() < 0.3:
            await share(writer, other, channel)
        if draw.random() < 0.3:
            await copy(writer.logs, readers[0].logs, Run(writer.logs.own, channel.id))
    await share(alice, bob, channel)
    await share(bob, alice, channel)
    runs = [
        Run(s.logs.own, each.id) for s in (alice, bob) for each in (channel, Channel.public(s.me))
    ]
    for reader in readers:
        while behind := [r for r in runs if reader.logs.head(r).count < alice.logs.head(r).count]:
            await copy(
                draw.choice([alice, bob]).logs, reader.logs, draw.choice(behind), draw.randint(1, 2)
            )
            await reader.settle()
    for store in (bob, *readers):
        assert events(store, channel) == events(alice, channel)
        assert store.engine.unused() == (0, 0)
        assert [store.logs.read(run)[n].payload for run in runs[::2] for n in range(5)] == [
            alice.logs.read(run)[n].payload for run in runs[::2] for n in range(5)
        ]

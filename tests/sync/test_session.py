"""The protocol alone: no sockets, no clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kithmesh.base import cbor
from kithmesh.base.errors import Forbidden, Malformed, Unavailable
from kithmesh.store import Batch, Draft, Run
from kithmesh.store.log import Holdings, Quota
from kithmesh.sync import Share, flow, frames
from kithmesh.sync.frames import Have, Ping, Statement
from kithmesh.sync.session import MAX_UNSHARED

from ..helpers import A, B, C, Wire, copy, own, payloads


def wanting(run):
    return Have((Statement(run, Holdings(0, 0, bytes(32), ()), Quota()),))


async def test_both_catch_up_and_then_push_live(create):
    alice, bob = create(), create()
    await alice.append(Draft(A, [b"%d" % n for n in range(10_000)]))
    await bob.append(Draft(A, [b"hello"]))
    wire = await Wire(alice, bob).pump()
    assert payloads(bob, own(alice)) == payloads(alice, own(alice))
    assert payloads(alice, own(bob)) == [b"hello"]
    assert all(s.idle and not s.ahead and not s.behind for s in wire.sessions)

    wire.log.clear()
    await alice.append(Draft(A, [b"live"]))
    assert wire.sessions[0].ahead == 1
    await wire.pump()
    assert [(who, type(frame)) for who, frame in wire.log] == [(0, Batch), (1, Have)]
    assert payloads(bob, own(alice))[-1] == b"live"


async def test_a_new_connection_resumes_from_what_the_receiver_says(create):
    alice, bob = create(), create()
    await alice.append(Draft(A, [bytes(1000)] * 3000))
    cut = Wire(alice, bob)
    with pytest.raises(AssertionError):
        await cut.pump(most=5)
    held = bob.head(own(alice)).count
    assert 0 < held < 3000
    assert cut.sessions[1].behind == 3000 - held
    wire = await Wire(alice, bob).pump()
    assert wire.batches(0)[0].span.first == held - 1
    assert bob.head(own(alice)).count == 3000

    # Rule 7: a receiver that has lost everything is believed.
    emptied = create(bob.key)
    await Wire(alice, emptied).pump()
    assert emptied.head(own(alice)).count == 3000
    assert (await Wire(alice, emptied).pump()).batches(0) == []


async def test_a_forbidden_channel_gets_the_same_answer_as_an_unknown_one(create):
    """Rule 4."""
    alice, bob = create(), create()
    await alice.append(Draft(A, [b"for bob"]), Draft(B, [b"private"]))
    wire = await Wire(alice, bob).pump()
    assert list(bob.heads) == [own(alice)]
    assert not any(B in frames.encode(frame) for _, frame in wire.log)
    for channel in (B, C):
        await wire.deliver(1, wanting(own(alice, channel)))
        assert wire.sessions[0].next_frame() is None


async def test_a_partial_holder_forwards_live_without_the_other_channels(create):
    """alice -- bob -- carol"""
    alice, bob, carol = create(), create(), create()
    wires = [Wire(alice, bob), Wire(bob, carol)]
    for n in range(20):
        await alice.append(Draft(B, [b"private"] * n or [b""]), Draft(A, [b"%d" % n]))
        for wire in wires:
            await wire.pump()
        assert payloads(carol, own(alice)) == payloads(alice, own(alice))
    assert list(carol.heads) == [own(alice)]
    assert wires[0].batches(1) == wires[1].batches(1) == []


async def test_a_withheld_payload_is_fetched_from_whoever_has_it(create):
    """Rule 5.  alice -- forwarder -- bob -- carol, and later alice -- bob"""
    alice, forwarder, bob, carol = (create() for _ in range(4))
    await alice.append(Draft(A, [b"%d" % n * 99 for n in range(6000)]))
    await copy(alice, forwarder, own(alice))
    await forwarder.erase(own(alice), [*range(0, 400, 2), *range(1000, 5900)])
    await Wire(forwarder, bob).pump()
    onward = await Wire(bob, carol).pump()
    assert carol.holdings(own(alice)).lacking[:2] == ((0, 1), (2, 1))
    await Wire(alice, bob).pump()
    await onward.pump()
    assert payloads(carol, own(alice)) == payloads(alice, own(alice))
    assert carol.holdings(own(alice)).lacking == ()


async def test_an_erased_payload_is_not_taken_back_in(create):
    alice, bob = create(), create()
    await alice.append(Draft(A, [b"secret", b"kept"]))
    await copy(alice, bob, own(alice))
    await bob.erase(own(alice), [0])
    await bob.accept(alice.batch(own(alice), 0).verify())
    await Wire(alice, bob).pump()
    assert payloads(bob, own(alice)) == [None, b"kept"]


async def test_the_sender_stops_at_the_window_yet_a_message_still_passes(create):
    alice, bob = create(), create()
    await alice.append(Draft(B, [b"first"]))
    wire = await Wire(alice, bob, channels=(A, B)).pump()
    sender = wire.sessions[0]
    await alice.append(Draft(A, [bytes(10_000)] * 3000))
    await wire.deliver(0, sender.next_frame())
    await wire.deliver(1, wire.sessions[1].next_frame())
    sent = list(iter(sender.next_frame, None))
    assert flow.WINDOW_BYTES / 4 < sum(batch.size for batch in sent) < flow.WINDOW_BYTES * 3 / 4

    await alice.append(Draft(B, [b"urgent"]))
    urgent = sender.next_frame()
    assert (urgent.channel, sender.next_frame()) == (B, None)
    for batch in (*sent, urgent):
        await wire.deliver(0, batch)
    await wire.pump()
    assert bob.head(own(alice)).count == 3000


class Limited(Share):
    limit = Quota(entries=5, bytes=1000)

    def quota(self, peer, run):
        return self.limit


@pytest.mark.parametrize(("size", "taken"), [(10, 5), (400, 2), (2000, 0)])
async def test_a_sender_keeps_to_the_room_stated_until_it_is_raised(create, size, taken):
    alice, bob = create(), create()
    policy = Limited({alice.own: [A]})
    wire = Wire(alice, bob, policies=(Share({bob.own: [A]}), policy))
    for _ in range(9):
        await alice.append(Draft(A, [bytes(size)]))
        await wire.pump()
    assert bob.head(own(alice)).count == taken
    assert all(session.idle for session in wire.sessions)
    policy.limit = Quota()
    wire.sessions[1].reconsider()
    await wire.pump()
    assert bob.head(own(alice)).count == 9


async def test_a_changed_policy_applies_to_an_open_session(create):
    alice, bob = create(), create()
    await alice.append(Draft(A, [b"a"]))
    table = {alice.own: []}
    wire = await Wire(alice, bob, policies=(Share({bob.own: [A]}), Share(table))).pump()
    assert not bob.heads
    table[alice.own] = [A]
    wire.sessions[1].reconsider()
    await wire.pump()
    assert payloads(bob, own(alice)) == [b"a"]
    table[alice.own] = []
    with pytest.raises(Forbidden):
        wire.sessions[1].reconsider()


def sharing(alice, bob):
    """A wire, and the list of the channels that alice shares on it."""
    hers = [A, B]
    return Wire(alice, bob, policies=(Share({bob.own: hers}), Share({alice.own: [A, B]}))), hers


@pytest.mark.parametrize("others", [0, MAX_UNSHARED + 5])
async def test_a_channel_is_withdrawn_and_shared_again_on_one_connection(create, others):
    alice, bob = create(), create()
    for each in (alice, bob):
        await each.append(Draft(A, [b"1"]), Draft(B, [b"1"]))
    wire, hers = sharing(alice, bob)
    await wire.pump()
    for number in range(others):
        await wire.deliver(1, wanting(Run(number.to_bytes(32), C)))
    hers.remove(A)
    wire.sessions[0].reconsider([A])
    await wire.pump()
    wire.log.clear()
    for each in (alice, bob):
        await each.append(Draft(A, [b"2"]), Draft(B, [b"2"]))
    await wire.pump()
    assert not any(A in frames.encode(frame) for who, frame in wire.log if who == 0)
    assert payloads(alice, own(bob)) == payloads(bob, own(alice)) == [b"1"]
    assert payloads(alice, own(bob, B)) == payloads(bob, own(alice, B)) == [b"1", b"2"]
    assert all(session.idle and not session.ahead for session in wire.sessions)

    hers.append(A)
    wire.sessions[0].reconsider([A])
    await wire.pump()
    assert payloads(alice, own(bob)) == payloads(bob, own(alice)) == [b"1", b"2"]


async def test_a_receipt_may_cross_a_withdrawal_but_a_batch_ends_the_connection(create):
    alice, bob = create(), create()
    for each in (alice, bob):
        await each.append(Draft(A, [b"1"]))
    wire, hers = sharing(alice, bob)
    await wire.pump()
    for each in (alice, bob):
        await each.append(Draft(A, [b"2"]))
    her_batch, his_batch = (session.next_frame() for session in wire.sessions)
    hers.remove(A)
    wire.sessions[0].reconsider([A])
    await wire.deliver(0, her_batch)
    await wire.pump()
    with pytest.raises(Forbidden, match="connect again"):
        await wire.deliver(1, his_batch)
    assert payloads(alice, own(bob)) == [b"1"]


async def test_a_policy_that_wavers_between_two_frames_still_withdraws(create):
    alice, bob = create(), create()
    await bob.append(Draft(A, [b"1"]))
    wire, hers = sharing(alice, bob)
    await wire.pump()
    await bob.append(Draft(A, [b"2"]))
    crossing = wire.sessions[1].next_frame()
    for channels in ([], [A]):
        hers[:] = channels
        wire.sessions[0].reconsider([A])
    with pytest.raises(Forbidden, match="connect again"):
        wire.sessions[0].receive(crossing)
    hers.clear()
    wire.sessions[0].reconsider([A])
    await wire.pump()
    assert not wire.sessions[1].ahead


async def test_an_idle_session_pings_and_a_silent_peer_is_given_up(create):
    session = (await Wire(create(), create()).pump()).sessions[0]
    pings = 0
    for _ in range(10):
        session.tick(heard=True)
        pings += session.next_frame() == Ping()
    assert pings >= 5
    session.tick(heard=False)
    session.tick(heard=False)
    with pytest.raises(Unavailable, match="silent"):
        session.tick(heard=False)


async def test_what_a_peer_can_grow_is_bounded(create, monkeypatch):
    """Rule 19."""
    monkeypatch.setattr("kithmesh.sync.session.MAX_RUNS", 50)
    alice, bob = create(), create()
    await alice.append(Draft(A, [b"a"]), Draft(B, [b"b"]))
    session = (await Wire(alice, bob).pump()).sessions[1]
    with pytest.raises(Malformed, match="not asked for"):
        session.receive(alice.batch(own(alice, B), 0))
    with pytest.raises(Malformed, match="never sent"):
        session.receive(Have((), receipts=1))
    for n in range(1000):
        session.receive(wanting(Run(n.to_bytes(32), C)))
    assert len(session._unshared) == MAX_UNSHARED
    with pytest.raises(Malformed, match="runs were offered"):
        for n in range(51):
            session.receive(wanting(Run(n.to_bytes(32), A)))
    with pytest.raises(Malformed, match="window"):
        for _ in range(flow.WINDOW_BATCHES + 1):
            session.receive(alice.batch(own(alice), 0))


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=3)
    | st.sampled_from([b"", A, A[:16]]),
    lambda inner: st.lists(inner, max_size=8),
)


@settings(max_examples=500)
@given(st.integers(0, 8), st.binary(max_size=300) | values.map(cbor.encode))
def test_any_bytes_are_a_frame_or_the_peers_fault(kind, body):
    try:
        frame = frames.decode(bytes([kind]) + body)
    except Malformed:
        return
    assert frames.decode(frames.encode(frame)) == frame


def test_optional_frames_of_later_releases_are_passed_over():
    assert frames.decode(b"\x80anything") == Ping()


async def test_a_damaged_run_does_not_hold_up_the_others(create):
    alice, bob = create(), create()
    await alice.append(Draft(A, [b"lost"]), Draft(B, [b"fine"]))
    with alice._database.write() as txn:
        txn["packs"].under(own(alice).key).clear()
    await Wire(alice, bob, channels=(A, B)).pump()
    assert list(bob.heads) == [own(alice, B)]

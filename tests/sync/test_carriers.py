"""What every carrier must do, and what Noise adds."""

import os
import secrets
from contextlib import asynccontextmanager

import pytest
import trio
import trio.testing

from kithmesh.base.errors import Invalid, Malformed, NewerFormat, Unavailable
from kithmesh.base.tasks import background
from kithmesh.crypto import SigningKey
from kithmesh.sync import Endpoint, bind, dial, noise
from kithmesh.sync.carrier import Relayed
from kithmesh.sync.frames import MAX_FRAME

from ..helpers import flip, new_key, until

ALICE, BOB = new_key(), new_key()


async def both(*calls):
    """Each call's result or error."""
    results = [None] * len(calls)

    async def run(index, call):
        try:
            results[index] = await call()
        except (Malformed, Unavailable) as error:
            results[index] = error

    async with trio.open_nursery() as nursery:
        for index, call in enumerate(calls):
            nursery.start_soon(run, index, call)
    return results


@asynccontextmanager
async def in_memory():
    one, other = trio.testing.memory_stream_pair()
    yield await both(lambda: noise.call(one, ALICE, BOB.public), lambda: noise.answer(other, BOB))


@asynccontextmanager
async def over_tcp():
    with bind(Endpoint("127.0.0.1", 0)) as listening:
        where = str(Endpoint(*listening.getsockname()))
        async with trio.SocketListener(trio.socket.from_stdlib_socket(listening)) as listener:

            async def answer():
                return await noise.answer(await listener.accept(), BOB)

            ends = await both(lambda: dial(ALICE, BOB.public, where), answer)
            try:
                yield ends
            finally:
                for end in ends:
                    await end.aclose()


@asynccontextmanager
async def over_iroh():
    from kithmesh.sync.quic import open_quic

    seed, answered = secrets.token_bytes(32), []

    async def answer(stream):
        answered.append(await noise.answer(stream, BOB))

    async with (
        open_quic(secrets.token_bytes(32), [RELAY]) as one,
        open_quic(seed, [RELAY]) as other,
        background() as nursery,
    ):
        nursery.start_soon(other.serve, answer)
        stream = await one.connect(Relayed(SigningKey(seed).public, RELAY))
        caller = await noise.call(stream, ALICE, BOB.public)
        await until(lambda: answered)
        yield caller, answered[0]


# Set only inside the lab, since iroh sends multicast.
RELAY = os.environ.get("LAB_RELAY")
carriers = pytest.mark.parametrize("carrier", [in_memory, over_tcp, *[over_iroh] * bool(RELAY)])


@carriers
async def test_frames_arrive_whole_and_in_order_from_a_proven_device(carrier):
    sent = [secrets.token_bytes(n) for n in (0, 1, 65515, 65516, 65519, 200_000, MAX_FRAME, 5)]
    async with carrier() as (alice, bob):
        assert (alice.device, bob.device) == (BOB.public, ALICE.public)

        async def send(end):
            for frame in sent:
                await end.send(frame)

        async def receive(end):
            return [await end.receive() for _ in sent]

        results = await both(
            lambda: send(alice), lambda: send(bob), lambda: receive(alice), lambda: receive(bob)
        )
        assert results[2:] == [sent, sent]
        assert bob.received > MAX_FRAME


@carriers
async def test_closing_is_noticed(carrier):
    async with carrier() as (alice, bob):
        await alice.aclose()
        for call in (bob.receive, alice.receive, lambda: alice.send(b"x")):
            with pytest.raises(Unavailable):
                await call()


@carriers
async def test_an_oversized_frame_is_refused_before_it_has_come(carrier):
    async with carrier() as (alice, bob), trio.open_nursery() as nursery:
        nursery.start_soon(alice.send, bytes(MAX_FRAME + 1))
        with pytest.raises(Malformed, match="too large"):
            await bob.receive()
        nursery.cancel_scope.cancel()


class Tapped(trio.abc.Stream):
    """Records what is sent, and may change one byte of it."""

    def __init__(self, stream, damage_at=None):
        self.stream, self.damage_at, self.sent = stream, damage_at, b""

    async def send_all(self, data):
        at = -1 if self.damage_at is None else self.damage_at - len(self.sent)
        self.sent += data
        await self.stream.send_all(flip(data, at) if 0 <= at < len(data) else data)

    async def wait_send_all_might_not_block(self):
        await self.stream.wait_send_all_might_not_block()

    async def receive_some(self, max_bytes=None):
        return await self.stream.receive_some(max_bytes)

    async def aclose(self):
        await self.stream.aclose()


async def converse(wanted=BOB.public, damage_at=None):
    """Alice calls and says one thing. Returns both outcomes and both directions' bytes."""
    near, far = trio.testing.memory_stream_pair()
    near, far = Tapped(near, damage_at), Tapped(far)

    async def call():
        async with near:
            await (await noise.call(near, ALICE, wanted)).send(b"a secret")

    async def answer():
        async with far:
            with trio.move_on_after(10):
                return await (await noise.answer(far, BOB)).receive()

    return *await both(call, answer), near.sent, far.sent


async def test_the_wire_shows_neither_text_nor_keys():
    _, heard, there, back = await converse()
    assert heard == b"a secret"
    assert not any(each in there + back for each in (b"a secret", ALICE.public, BOB.public))


async def test_no_changed_byte_on_the_wire_gets_through(autojump_clock):
    _, _, there, _ = await converse()
    for index in range(len(there)):
        _, heard, _, _ = await converse(damage_at=index)
        assert not isinstance(heard, bytes), index


async def test_a_caller_who_does_not_know_the_device_learns_nothing():
    called, answered, _, back = await converse(wanted=new_key().public)
    assert "another device" in str(called)
    assert isinstance(answered, Malformed)
    assert len(back) == 5 + 2 + 96  # the preamble and Noise's second message


@pytest.mark.parametrize(
    ("greeting", "error", "says"),
    [(b"kith\2", NewerFormat, "upgrade"), (b"HTTP/1.1 400", Malformed, "not a Kithmesh node")],
)
async def test_another_protocol_is_named(greeting, error, says):
    near, far = trio.testing.memory_stream_pair()
    await far.send_all(greeting)
    with pytest.raises(error, match=says):
        await noise.call(near, ALICE, BOB.public)


@pytest.mark.parametrize(
    "text", ["", "4700", "host", "host:", "host:65536", "::1:80", "a b:1", "host:-1"]
)
def test_a_bad_endpoint_is_refused(text):
    with pytest.raises(Invalid, match="HOST:PORT"):
        Endpoint.parse(text)


@pytest.mark.parametrize("text", ["127.0.0.1:0", "[::1]:4700", "home.example:65535"])
def test_an_endpoint_reads_back(text):
    assert str(Endpoint.parse(text)) == text


@pytest.mark.parametrize("carrier", [in_memory, over_tcp])
async def test_what_cannot_be_sent_without_waiting_follows_in_order(carrier):
    async def receive_all():
        return [await other.receive() for _ in sent]

    async with carrier() as (one, other):
        sent = [b"small"]
        while one.send_nowait(sent[-1]):
            sent.append(os.urandom(1 << 20))
        sent.append(b"after")
        assert (await both(lambda: one.send(sent[-1]), receive_all))[1] == sent
        assert not other.has_unread

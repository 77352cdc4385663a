"""The protocol on trio: real sockets where they matter, and a mock clock where time does."""

import itertools
from dataclasses import replace

import pytest
import trio
import trio.testing

from kithmesh.base.errors import Unavailable
from kithmesh.store import Draft, Logs
from kithmesh.store.log import Quota
from kithmesh.sync import (
    Dialler,
    Endpoint,
    Replicator,
    Share,
    Standing,
    bind,
    dial,
    frames,
    noise,
    replicate,
)
from kithmesh.sync import dialler as dialling
from kithmesh.sync import replicator as replicating
from kithmesh.sync.driver import KEEP_ALIVE_SECONDS

from ..helpers import A, B, flip, new_key, own, payloads, until


def listen(nursery, replicator):
    listening = bind(Endpoint("127.0.0.1", 0))
    nursery.start_soon(replicator.serve, listening)
    return str(Endpoint(*listening.getsockname()))


def keep_dialling(nursery, replicator, device, endpoints, how=dial):
    dialler = Dialler(replicator, how)
    dialler.aim({device: endpoints})
    nursery.start_soon(dialler.run)
    return dialler


@pytest.fixture
def friends(create):
    alice, bob = create(), create()
    return Replicator(alice, Share({bob.own: [A]})), Replicator(bob, Share({alice.own: [A]}))


def in_memory(nursery, listener, streams):
    async def how(key, device, _):
        near, far = trio.testing.memory_stream_pair()
        streams.append((near, far))
        nursery.start_soon(listener.answer, far)
        return await noise.call(near, key, device)

    return how


async def test_catch_up_and_live_push_over_tcp_past_dead_endpoints(friends, nursery, create):
    alice, bob = friends
    await alice.logs.append(Draft(A, [b"%256d" % n for n in range(100_000)]))
    someone_else = listen(nursery, Replicator(create(), Share({})))
    with bind(Endpoint("127.0.0.1", 0)) as mute:
        endpoints = [
            "nonsense",
            str(Endpoint(*mute.getsockname())),
            someone_else,
            listen(nursery, alice),
        ]
        keep_dialling(nursery, bob, alice.logs.own, endpoints)
        await until(lambda: bob.logs.head(own(alice.logs)).count == 100_000)
    assert payloads(bob.logs, own(alice.logs)) == payloads(alice.logs, own(alice.logs))
    await bob.logs.append(Draft(A, [b"live"]))
    await until(lambda: payloads(alice.logs, own(bob.logs)) == [b"live"])


@pytest.mark.parametrize("attempt", range(5))
async def test_dialling_at_once_leaves_one_connection_that_stays(
    friends, nursery, autojump_clock, attempt
):
    alice, bob = friends
    streams = []
    keep_dialling(nursery, alice, bob.logs.own, ["bob"], in_memory(nursery, bob, streams))
    keep_dialling(nursery, bob, alice.logs.own, ["alice"], in_memory(nursery, alice, streams))
    await trio.sleep(20 * KEEP_ALIVE_SECONDS)
    assert len(streams) == 2
    assert (len(alice.sessions), len(bob.sessions)) == (1, 1)
    await alice.logs.append(Draft(A, [b"hello"]))
    await until(lambda: payloads(bob.logs, own(alice.logs)) == [b"hello"])


async def test_a_restarted_peer_replaces_its_stale_connection(friends, nursery, autojump_clock):
    # The connection that is going stale is the one that would win if both had dialled.
    stays, restarts = sorted(friends, key=lambda each: each.logs.own)
    keep_dialling(nursery, stays, restarts.logs.own, ["x"], in_memory(nursery, restarts, []))
    stale = await until(lambda: stays.session(restarts.logs.own))
    reborn = Replicator(restarts.logs, restarts.policy)
    restarts.paused = True
    keep_dialling(nursery, reborn, stays.logs.own, ["x"], in_memory(nursery, stays, []))
    await trio.sleep(1)
    assert stays.session(restarts.logs.own) not in (None, stale)


async def test_redialling_backs_off_to_a_limit_and_can_be_hurried(friends, nursery, autojump_clock):
    alice, bob = friends
    times = []

    async def refuse(*_):
        times.append(trio.current_time())
        raise Unavailable("refused")

    dialler = keep_dialling(nursery, bob, alice.logs.own, ["x"], refuse)
    await trio.sleep(600)
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    for n, gap in enumerate(gaps):
        least = min(dialling.FIRST_DELAY * 2**n, dialling.LAST_DELAY)
        assert least <= gap <= least * 1.25 + 1e-6
    assert len(gaps) > 15
    assert dialler.targets[alice.logs.own].error == "refused"
    before = len(times)
    dialler.hurry(alice.logs.own)
    await trio.sleep(dialling.FIRST_DELAY + 0.01)
    assert len(times) == before + 1


async def test_a_connection_gone_dead_is_noticed_and_made_again(friends, nursery, autojump_clock):
    alice, bob = friends
    streams = []
    keep_dialling(nursery, bob, alice.logs.own, ["x"], in_memory(nursery, alice, streams))
    await until(lambda: alice.sessions and bob.sessions)
    for stream in streams[0]:
        stream.send_stream.send_all_hook = None  # bytes vanish, and nothing is closed
    await alice.logs.append(Draft(A, [b"sent into the void"]))
    await trio.sleep(5 * KEEP_ALIVE_SECONDS)
    assert len(streams) == 2
    assert payloads(bob.logs, own(alice.logs)) == [b"sent into the void"]


async def test_pausing_ends_connections_until_resuming(friends, nursery, autojump_clock):
    alice, bob = friends
    keep_dialling(nursery, bob, alice.logs.own, ["x"], in_memory(nursery, alice, []))
    await until(lambda: alice.sessions)
    for paused in (alice, bob):
        paused.pause()
        await alice.logs.append(Draft(A, [b"x"]))
        await trio.sleep(100)
        assert bob.logs.head(own(alice.logs)).count < alice.logs.head(own(alice.logs)).count
        paused.pause(False)
        await trio.sleep(100)
        assert bob.logs.heads == alice.logs.heads


async def greeted(key, device, endpoint):
    connection = await dial(key, device, endpoint)
    await connection.send(frames.encode(frames.Hello(bytes(16), b"")))
    await connection.receive()
    return connection


@pytest.mark.parametrize("fault", ["proof", "payload", "signature", "frame", "cbor", "hello"])
async def test_a_peer_that_sends_a_bad_frame_or_proof_is_dropped(friends, nursery, fault):
    alice, bob = friends
    logs, run = alice.logs, own(alice.logs)
    await logs.append(Draft(A, [b"good", b"also good", b"x"]))
    batch = logs.batch(run, 0, Quota(2))
    bad = {
        "proof": frames.encode(replace(batch, gap_hashes=flip(batch.gap_hashes, 0))),
        "payload": frames.encode(batch).replace(b"also", b"ALSO"),
        "signature": frames.encode(
            replace(batch, checkpoint=replace(batch.checkpoint, signature=bytes(64)))
        ),
        "frame": b"\x63",
        "cbor": b"\2\xff",
        "hello": frames.encode(frames.Hello(bytes(16), b"")),
    }[fault]
    connection = await greeted(logs.key, bob.logs.own, listen(nursery, bob))
    await connection.send(
        frames.encode(frames.Have((frames.Statement(run, logs.holdings(run), Quota()),)))
    )
    while not frames.decode(await connection.receive()).statements:
        pass
    await connection.send(bad)
    assert isinstance(frames.decode(await connection.receive()), frames.Bye)
    with pytest.raises(Unavailable):
        await connection.receive()
    await connection.aclose()
    assert (bob.logs.heads, bob.sessions) == ({}, [])


async def test_a_device_that_the_policy_refuses_hears_nothing(friends, nursery):
    _, bob = friends
    with pytest.raises(Unavailable):
        await greeted(new_key(), bob.logs.own, listen(nursery, bob))


class Hospitable(Share):
    def standing(self, peer):
        known = super().standing(peer) is Standing.FRIEND
        return Standing.FRIEND if known else Standing.GUEST


async def test_idle_sockets_and_guests_do_not_keep_a_friend_out(create, nursery, monkeypatch):
    monkeypatch.setattr(replicating, "MAX_HANDSHAKES", 4)
    monkeypatch.setattr(replicating, "MAX_GUESTS", 3)
    friend = new_key()
    bob = Replicator(create(), Hospitable({friend.public: [A]}))
    where = listen(nursery, bob)
    held = [await trio.open_tcp_stream(*Endpoint.parse(where)) for _ in range(10)]
    held.append(await greeted(friend, bob.logs.own, where))
    held += [await greeted(new_key(), bob.logs.own, where) for _ in range(10)]
    assert len(bob.sessions) == 4
    assert bob.session(friend.public)
    for each in held:
        await each.aclose()


async def test_anyone_may_read_a_public_run_and_nothing_else(tmp_path):
    with Logs(tmp_path / "writer") as writer, Logs(tmp_path / "reader") as reader:
        await writer.append(Draft(A, [b"one"]), Draft(B, [b"private"]))
        await reader.append(Draft(A, [b"unwanted"]))
        async with (
            replicate(writer, Share({}, public=[own(writer)]), listen="127.0.0.1:0") as source,
            replicate(reader, Share({writer.own: [A, B]}), dial={writer.own: source.endpoint}),
        ):
            async for entry in reader.follow(own(writer)):
                if entry.payload == b"two":
                    break
                await writer.append(Draft(A, [b"two"]))
        assert set(reader.heads) == {own(writer), own(reader)}
        assert set(writer.heads) == {own(writer), own(writer, B)}
    with Logs(tmp_path / "writer") as again:
        assert (await again.append(Draft(A, [b"three"]))).log == writer.own

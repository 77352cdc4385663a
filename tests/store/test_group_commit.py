"""Writers who wait together share a commit, and each still has its own outcome."""

import math
import random
from collections import Counter
from functools import partial

import pytest
import trio
import trio.testing

from kithmesh.api import Conflict, Invalid, KithError, NewEvent, TooLarge
from kithmesh.api.testing import open_mesh
from kithmesh.store.wal import WriteAheadLog

from ..features.apps import Count, batch, view


@pytest.fixture
async def alice():
    async with open_mesh(projections=[Count]) as mesh:
        yield await mesh.add("alice", store=True)


async def test_a_small_write_syncs_one_file_once(alice, monkeypatch):
    def files():
        return [each.env.info()["last_txnid"] for each in (store.logs._database, store._views)]

    store, synced, sync = alice.store, Counter(), WriteAheadLog.sync
    monkeypatch.setattr("kithmesh.store.database._INLINE_SECONDS", math.inf)  # a fast disk
    await alice.streams.append("s", "t", 0)
    await store.settle()
    before = files()
    monkeypatch.setattr(
        WriteAheadLog, "sync", lambda wal: synced.update([wal.path.name]) or sync(wal)
    )
    for number in range(20):
        await alice.streams.append("s", "t", number)
    assert (synced, files()) == ({"logs.mdb-wal": 20}, before)


async def together(*calls):
    """What each call returned or raised, in the order given."""
    outcomes = [None] * len(calls)

    async def run(at):
        try:
            outcomes[at] = await calls[at]()
        except KithError as error:
            outcomes[at] = error

    async with trio.open_nursery() as nursery:
        for at in range(len(calls)):
            nursery.start_soon(run, at)
    return outcomes


async def bodies(node, stream="s", **options):
    return [each.body for each in (await node.streams.read(stream, limit=1000, **options)).items]


async def test_writers_share_commits_and_each_reads_its_own_write_at_once(alice):
    async def write(writer):
        for number in range(5):
            sent = [[writer, number, part] for part in range(1 + writer % 3)]
            events = await alice.streams.append_batch("s", batch(sent))
            assert [each.body for each in events] == sent
            position = (await alice.streams.read("s", limit=1)).position
            assert await view(alice, "count") == {"n": position}
            assert [alice.streams.get("s", each.id).body for each in events] == sent

    before = alice.store.logs.commits
    assert await together(*(partial(write, writer) for writer in range(24))) == [None] * 24
    assert alice.store.logs.commits - before <= 24 * 5 // 4
    stored = await bodies(alice)
    for writer in range(24):
        sent = [[writer, number, part] for number in range(5) for part in range(1 + writer % 3)]
        assert [body for body in stored if body[0] == writer] == sent
    assert (await alice.logs.verify()).ok


async def test_a_bad_write_fails_alone_and_leaves_nothing(alice):
    append = partial(alice.streams.append, "s")
    await append("t", "first", idempotency_key="used")
    half_bad = [NewEvent(type="t", body="lost"), NewEvent(type="kith.t", body="lost")]
    bad = [
        (Invalid, partial(append, "kith.t", "lost")),
        (Invalid, partial(alice.streams.append_batch, "s", half_bad)),
        (TooLarge, partial(append, "t", "x" * (1 << 20))),
        (Conflict, partial(append, "t", "lost", idempotency_key="used")),
        (Conflict, partial(append, "t", "lost", expected=0)),
    ]
    cases = bad + [(None, partial(append, "t", number)) for number in range(20)]
    random.Random(0).shuffle(cases)
    outcomes = await together(*(call for _, call in cases))
    for (error, call), outcome in zip(cases, outcomes, strict=True):
        assert isinstance(outcome, error) if error else outcome.body == call.args[-1]
    # An error counts items from the start of its own batch, not of the group.
    assert outcomes[cases.index(bad[1])].item == 1
    assert Counter(await bodies(alice)) == Counter(["first", *range(20)])
    assert await view(alice, "count") == {"n": 21}


async def test_of_writers_who_expect_one_position_only_one_in_each_stream_wins(alice):
    streams = ["s", "t", "u"] * 6
    calls = [partial(alice.streams.append, s, "t", n, expected=0) for n, s in enumerate(streams)]
    won = [each for each in await together(*calls) if not isinstance(each, Conflict)]
    assert sorted(each.stream for each in won) == ["s", "t", "u"]
    for each in won:
        assert await bodies(alice, each.stream) == [each.body]


async def test_writers_who_retry_after_conflicts_all_succeed(alice):
    conflicts = []

    async def write():
        while True:
            position = (await alice.streams.read("s", limit=1)).position
            try:
                return await alice.streams.append("s", "t", position, expected=position)
            except Conflict as error:
                conflicts.append(error)  # with the frames in which it read

    async with trio.open_nursery() as nursery:
        for _ in range(30):
            nursery.start_soon(write)
    assert [event.body for event in (await alice.streams.read("s")).items] == [*range(30)]
    assert len(conflicts) > 200


async def test_an_expected_position_counts_the_plain_writes_that_wait_before_it(alice):
    async def careful():
        for _ in range(10):
            position = (await alice.streams.read("s", limit=1)).position
            await together(
                partial(alice.streams.append, "s", "t", position, expected=position),
                partial(alice.streams.append, "s", "t", None),
            )

    await together(*[careful] * 4)
    await alice.streams.append("s", "t", len(stored := await bodies(alice)), expected=len(stored))
    assert stored.count(None) == 40
    assert all(body in (None, at) for at, body in enumerate(stored))


@pytest.mark.parametrize("expected", [None, 0])
async def test_one_idempotency_key_writes_once_however_many_send_it(alice, expected):
    def keyed(body):
        return partial(alice.streams.append, "s", "t", body, idempotency_key="k", expected=expected)

    others = [partial(alice.streams.append, "other", "t", number) for number in range(4)]
    outcomes = await together(*map(keyed, "ab" * 4), *others)
    (event,) = (await alice.streams.read("s")).items
    for body, outcome in zip("ab" * 4, outcomes, strict=False):
        assert outcome.id == event.id if body == event.body else isinstance(outcome, Conflict)
    assert [each.body for each in outcomes[8:]] == sorted(await bodies(alice, "other"))


async def test_a_cancelled_write_is_not_stored_and_one_that_returns_is(alice):
    returned, cancelled = [], []

    async def write(scope, body):
        with scope:
            await alice.streams.append("s", "t", body)
            returned.append(body)
        if scope.cancelled_caught:
            cancelled.append(body)

    # Every other writer is cancelled, a turn of the event loop later each time.
    for turns in range(8):
        scopes = [trio.CancelScope() for _ in range(8)]
        async with trio.open_nursery() as nursery:
            for at, scope in enumerate(scopes):
                nursery.start_soon(write, scope, f"{turns} {at}")
            for _ in range(turns):
                await trio.lowlevel.checkpoint()
            for scope in scopes[::2]:
                scope.cancel()
    assert cancelled and len(returned) > 8 * 4
    assert sorted(await bodies(alice)) == sorted(returned)
    assert await view(alice, "count") == {"n": len(returned)}


async def test_a_step_wakes_only_the_readers_of_its_topic(alice, nursery):
    class Steps(trio.abc.Instrument):
        def before_task_step(self, task):
            woken.add(task.name)

    async def follow(stream, in_):
        async for event in alice.streams.follow(stream, in_=in_):
            await heard.send(event.body)

    room, woken = await alice.rooms.create("den"), set()
    heard, hearing = trio.open_memory_channel(10)
    topics = {"here": ("s", "self"), "other stream": ("t", "self"), "other room": ("s", room.id)}
    for name, topic in topics.items():
        nursery.start_soon(follow, *topic, name=name)
    await alice.store.settle()
    await trio.testing.wait_all_tasks_blocked()
    trio.lowlevel.add_instrument(Steps())
    for name, (stream, in_) in topics.items():
        woken.clear()
        await alice.streams.append(stream, "t", name, in_=in_)
        assert await hearing.receive() == name
        await trio.testing.wait_all_tasks_blocked()
        assert woken & topics.keys() == {name}
    nursery.cancel_scope.cancel()


async def test_an_event_of_a_program_wakes_none_of_the_nodes_reactors(alice, monkeypatch):
    await alice.streams.append("s", "t", "the first brings a key")
    await alice.store.settle()
    woken = []
    for reactor in alice.store._reactors:
        monkeypatch.setattr(reactor, "_react", lambda _, r=reactor._react: woken.append(r) or r(_))
    await alice.streams.append("s", "t", 1)
    await alice.store.settle()
    assert woken == []
    await alice.contacts.invite()
    await alice.store.settle()
    assert woken


async def test_both_of_two_erasures_of_one_event_return_it_erased(alice):
    erase = partial(alice.streams.erase, "s", (await alice.streams.append("s", "t", "secret")).id)
    assert [(each.erased, each.body) for each in await together(erase, erase)] == [(True, None)] * 2


async def test_a_post_that_races_with_leaving_its_room_fails_alone():
    async def append_after(turns, **options):
        for _ in range(turns):
            await trio.lowlevel.checkpoint()
        return await bob.streams.append("s", "t", turns, **options)

    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        for turns in range(1, 4):
            room = await alice.rooms.create(f"room {turns}", ["bob"])
            await mesh.settle()
            await bob.streams.append("s", "t", "early", in_=room.id)
            await mesh.settle()
            left, posted, unrelated = await together(
                partial(bob.rooms.leave, room.id),
                partial(append_after, turns, in_=room.id),
                partial(append_after, turns),
            )
            assert not isinstance(left, KithError) and not isinstance(unrelated, KithError)
            await mesh.settle()
            late = [] if isinstance(posted, KithError) else [turns]
            assert await bodies(alice, in_=room.id) == ["early", *late]

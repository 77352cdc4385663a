"""After a power cut at any moment, a home keeps every promise that it had made."""

import json
import random
import sys
import tarfile

import pytest

from kithmesh.api import KithError, open_node
from kithmesh.store.log import check_consistency

from ...fixtures.answers import answers
from ...fixtures.test_fixtures import VERSIONS
from .disk import Recording
from .work import STREAM, History, introduce, opened

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs LD_PRELOAD")


def marked(marks, kind):
    return [mark[1:] for mark in marks if mark[0] == kind]


async def history(node, after=None):
    peer = node.contacts.list().items[0].address
    return (await node.streams.read(STREAM, in_=peer, after=after, limit=1000)).items


async def check_writes(node, marks):
    erased = {event.id: event.erased for event in await history(node)}
    for (id,) in marked(marks, "written"):
        assert id in erased, "an acknowledged write is lost"
        assert not erased[id] or [id] in marked(marks, "erasing")
    assert all(erased[id] for (id,) in marked(marks, "erased")), "an erasure is lost"


def check_no_fork(node, marks):
    logs = node.store.logs
    assert not logs.stops and not node.status().former
    for size, root in marked(marks, "sent")[-1:]:
        assert logs.checkpoint(logs.own).size >= size, (
            "a peer holds more of the log than its writer"
        )
        latest, proof = logs.prove_consistency(logs.own, size)
        check_consistency(bytes.fromhex(root), size, latest.root, latest.size, proof)


async def check_cursors(node, marks):
    """From a cursor comes exactly what had not been read by then. Erased events come twice."""
    unread, reads = {e.id for e in await history(node) if not e.erased}, marked(marks, "read")
    for number, (cursor, ids) in enumerate(reads):
        unread -= set(ids)
        if number >= len(reads) - 3:
            later = {event.id for event in await history(node, cursor) if not event.erased}
            assert later == unread, "a cursor has changed its meaning"


async def check_views(node):
    async def rows():
        page = await node.projections.query("history", in_=node.contacts.list().items[0].address)
        return {row.key: row.value for row in page.items}, await node.messages.inbox(limit=1000)

    folded, held = {}, await rows()
    for event in await history(node):
        if not event.erased:
            History().apply(event, folded)
    assert held[0] == folded
    # This also compares the node's own views with the logs, and names any file that was damaged.
    assert (audit := await node.logs.verify()).ok, audit
    await node.logs.rebuild()
    assert await rows() == held


async def check_home(home, marks):
    async with opened(home, online=False) as node:
        await node.store.settle()
        check_no_fork(node, marks)
        await check_writes(node, marks)
        await check_cursors(node, marks)
        await check_views(node)
        await node.streams.append(STREAM, "taken", {"part": "a", "n": 1})


class PromiseBroken(Exception):
    """Raised when a home fails a check, as against the recording going wrong."""


async def cut_the_power(folder, seed, count, fault="none"):
    await introduce(home := folder / "alice")
    for marks in Recording(home, "a_day", seed, fault).cuts(random.Random(seed), count):
        try:
            await check_home(home, marks)
        except (AssertionError, KithError) as error:
            raise PromiseBroken(error) from error


async def test_a_few_power_cuts_break_no_promise(tmp_path):
    await cut_the_power(tmp_path, "few", 6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
async def test_a_thousand_power_cuts_break_no_promise(tmp_path, seed):
    await cut_the_power(tmp_path, seed, 100)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["log", "arrivals", "lmdb"])
async def test_the_test_fails_when_a_sync_is_taken_away(tmp_path, fault):
    with pytest.raises(PromiseBroken):
        for seed in range(4):
            await cut_the_power(tmp_path / str(seed), seed, 100, fault)


@pytest.mark.slow
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
async def test_a_released_home_opens_whole_though_the_power_goes_as_it_is_upgraded(
    folder, tmp_path
):
    expected = json.loads((folder / "expected.json").read_text())["answers"]
    with tarfile.open(folder / "home.tar.xz") as archive:
        archive.extractall(home := tmp_path / "home", filter="data")
    for _ in Recording(home, "an_upgrade", 0, "none").cuts(random.Random(0), 60):
        async with open_node(home, api=None, online=False) as node:
            await node.store.settle()
            assert await answers(node) == expected
            assert (audit := await node.logs.verify()).ok, audit

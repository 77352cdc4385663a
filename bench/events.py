"""The rows of a program's events, beside `eventsourcing` on SQLite.

Both sides make each event from plain values inside the timed part, by their ordinary interfaces.
"""

import statistics
import time
from contextlib import closing
from pathlib import Path

import trio
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from processes import seconds

from kithmesh.api import NewEvent, Projection, open_store

SINGLES, BATCH, WRITERS, PARTS, TURNS = 5000, 1000, 64, 500, 10


class Stock(Projection):
    name = "stock"
    stream = "parts"
    indexes = ("taken",)

    def apply(self, event, view):
        part = event.body["part"]
        view[part] = {"taken": view.get(part, {"taken": 0})["taken"] + event.body["count"]}


class Shelf(Aggregate):
    @event("Taken")
    def take(self, part, count):
        pass


def body(number):
    return {"part": f"p{number * 7919 % PARTS}", "count": number % 9 + 1}


def store_in(home, *projections):
    return open_store(home, api=None, online=False, listen="127.0.0.1:0", projections=projections)


def peer_in(folder):
    """SQLite's default is to sync every commit, and `eventsourcing` leaves that as it is."""
    settings = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": f"{folder}/peer.db"}
    return closing(Application(settings))


def save(peer, shelf, numbers):
    for number in numbers:
        shelf.take(**body(number))
    peer.save(shelf)


async def timed(work):
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


def single_events(folder, entries):
    """The sides take turns, so that both meet the same moments of a shared machine."""
    each = max(WRITERS, min(entries // 10, SINGLES) // TURNS)

    async def measure(peer, shelf):
        ours, theirs, together = [], [], 0
        async with store_in(folder / "home", Stock) as node:

            async def append(numbers):
                for number in numbers:
                    await node.streams.append("parts", "taken", body(number))

            async def crowd():
                async with trio.open_nursery() as nursery:
                    for writer in range(WRITERS):
                        nursery.start_soon(append, range(writer, 8 * each, WRITERS))

            for _ in range(TURNS):
                ours += [await timed(append([n])) for n in range(each)]
                theirs += [seconds(lambda n=n: save(peer, shelf, [n])) for n in range(each)]
                together += await timed(crowd())
        return {
            "event_single": (1000 * statistics.median(ours), 1000 * statistics.median(theirs)),
            "event_concurrent": (TURNS * 8 * each / together, len(theirs) / sum(theirs)),
        }

    with peer_in(folder) as peer:
        return trio.run(measure, peer, Shelf())


async def append_batches(node, count):
    for start in range(0, count, BATCH):
        numbers = range(start, min(count, start + BATCH))
        await node.streams.append_batch(
            "parts", [NewEvent(type="taken", body=body(number)) for number in numbers]
        )


async def read_all(node, count):
    total, after = 0, None
    while True:
        page = await node.streams.read("parts", after=after, limit=1000)
        total += sum(each.body["count"] for each in page.items)
        if not (after := page.next):
            assert total >= count
            return


def event_batches(folder, entries):
    async def measure():
        async with store_in(folder / "plain") as node:
            plain = await timed(append_batches(node, entries))
            reading = await timed(read_all(node, entries))
        async with store_in(folder / "folded", Stock) as node:
            return plain, await timed(append_batches(node, entries)), reading

    with peer_in(folder) as peer:
        shelf, starts = Shelf(), range(0, entries, BATCH)
        saving = sum(seconds(lambda s=s: save(peer, shelf, range(s, s + BATCH))) for s in starts)
        replaying = seconds(lambda: peer.repository.get(shelf.id))
    plain, folded, reading = trio.run(measure)
    return {
        "event_batch": (entries / plain, entries / saving),
        "event_batch_folded": (entries / folded, entries / saving),
        "event_read": (entries / reading, entries / replaying),
    }


def bytes_written():
    """What this process has had the kernel send, or mark to be sent, to disks."""
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counts["write_bytes"])


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def event_disk(folder, entries):
    """What single appends add to a stopped home, and write on their way there."""
    count = entries // 2

    async def append(numbers):
        async with store_in(folder / "home", Stock) as node:
            for number in numbers:
                await node.streams.append("parts", "taken", body(number))

    def added(work, where):
        kept, written = bytes_in(where), bytes_written()
        work()
        return (bytes_in(where) - kept) / count, (bytes_written() - written) / count

    def save_singly():
        with peer_in(folder / "peer") as peer:
            shelf = Shelf()
            for number in range(count):
                save(peer, shelf, [number])

    (folder / "peer").mkdir()
    trio.run(append, range(1))
    ours = added(lambda: trio.run(append, range(count)), folder / "home")
    theirs = added(save_singly, folder / "peer")
    return dict(
        zip(("event_disk", "event_disk_written"), zip(ours, theirs, strict=True), strict=True)
    )

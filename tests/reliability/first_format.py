"""Putting a stopped home's views back as the first release kept them."""

from contextlib import closing

import cbor2

from kithmesh.crypto import from_did
from kithmesh.store import Topic
from kithmesh.store.channels import Timeline, is_app_stream
from kithmesh.store.channels.arrivals import Arrivals
from kithmesh.store.channels.names import digest, topic_name
from kithmesh.store.database import Database, u64
from kithmesh.store.projections import ViewsFile, snapshot

TABLES = [name for name in snapshot.TABLES if name != "origins"]


def _rows(txn):
    timeline, arrivals = Timeline(txn), Arrivals(txn)
    for name in set(TABLES) - {"arrivals", "ids", "new_ids", "steps", "events", "spares", "typed"}:
        yield from ((name, *row) for row in txn[name].scan())
    for number, id, gone in timeline.arrivals():
        known = arrivals.find(id)
        rest = b"-" if gone else known.where * (known.number == number)
        yield "arrivals", u64(number), id + rest
    for id in timeline.starting(b""):
        known = arrivals.find(id)
        yield "new_ids", id, u64(known.number) + bytes([known.standing]) + known.where
        if event := timeline.get(id):
            yield from _event_rows(timeline, event, known.where[:4])
    for key, row in txn["positions"].scan():
        number = timeline.names.find(topic_name(topic := Topic(key[:32], row[8:].decode())))
        for step in timeline.streams.steps(topic, 0):
            yield (
                "steps",
                number + u64(step.number),
                step.id + u64(step.position) + bytes([step.change]),
            )


def _event_rows(timeline, event, topic):
    def row(of):
        origin = from_did(of.author) + of.log + u64(of.seq) + bytes([of.erased])
        return origin + cbor2.dumps(of[6:])

    yield "events", topic + event.place, row(event)
    for spare in timeline.copies(event)[1:]:
        yield "spares", spare.id + spare.log + u64(spare.seq), row(spare)
    if is_app_stream(event.stream):
        yield "typed", topic + digest(event.type)[:16] + event.place, b""


def to_first_format(home):
    with (
        closing(ViewsFile(home / "views.mdb", home / "state.journal")) as new,
        closing(Database(home / "old", TABLES, 1, "")) as old,
        new.read() as source,
        old.write() as target,
    ):
        for name, key, row in _rows(source):
            target[name].put(key, row)
    (home / "old").replace(home / "views.mdb")
    (home / "state.journal").unlink()

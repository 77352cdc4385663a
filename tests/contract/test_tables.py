"""Typed events, folded into typed tables."""

import random

from kithmesh.features.contract import Feature, Stream, Table, TypedProjection, Value
from kithmesh.store import Channel, Kind, Post, Store, Topic


class Put(Value):
    shelf: str
    number: int
    colour: str | None


class Cleared(Value):
    shelf: str


EVENTS = Stream("kith.stock", [Kind.SELF], {"put": Put, "cleared": Cleared})
UNFOLDED = Stream("kith.remarks", [Kind.SELF], {"said": str})
ITEMS = Table("items", Put, indexes={"colour": lambda item: item.colour})
# Its name begins with the other's, and its keys are bytes.
RAW = Table("items2", bytes)


class Stock(TypedProjection):
    name = "stock"
    events = EVENTS

    def update(self, event, body, view):
        if isinstance(body, Put):
            ITEMS(view)[body.shelf, body.number] = body
            RAW(view)[body.shelf.encode()] = b"\0\xff"
        else:
            for key, _ in ITEMS(view).items(body.shelf):
                ITEMS(view).discard(key)


FEATURE = Feature("stock", events=[EVENTS, UNFOLDED], projections=[Stock])
SHELVES = ["", "a", "a\0", "a\0b", "ab", "é", "\U0001f600"]


async def test_tables_and_indexes_agree_with_a_dictionary(running):
    chance, model = random.Random(7), {}
    async with running(FEATURE) as services:
        store = services[Store]
        own = Channel.own(store.me)
        for _ in range(20):
            for _ in range(8):
                shelf = chance.choice(SHELVES)
                if chance.random() < 0.1:
                    body = Cleared(shelf=shelf)
                    model = {key: item for key, item in model.items() if key[0] != shelf}
                else:
                    number = chance.choice([-300, -2, 0, 1, 9, 10, 256, 1 << 53])
                    colour = chance.choice(["red", "re", None])
                    body = model[shelf, number] = Put(shelf=shelf, number=number, colour=colour)
                await store.write(EVENTS.post(own, body))
            with store.read() as snapshot:
                items, rows = ITEMS(snapshot.view(Stock, own.id)), sorted(model.items())
                assert [*items.items()] == rows
                assert [*items.values("a", after=1, reverse=True)] == [
                    item for (shelf, number), item in rows[::-1] if shelf == "a" and number < 1
                ]
                assert [*items.values("re", index="colour")] == [
                    item for _, item in rows if item.colour == "re"
                ]
                assert items.get(("a", 9)) == model.get(("a", 9))
                assert {*RAW(snapshot.view(Stock, own.id)).values()} == {b"\0\xff"}


async def test_an_event_that_does_not_fit_is_counted_and_never_seen(running):
    async with running(FEATURE) as services:
        store = services[Store]
        own, good = Channel.own(store.me), Put(shelf="a", number=1, colour=None)
        await store.write(
            Post(own, EVENTS.name, "put", {"shelf": "a", "number": "many"}),
            Post(own, EVENTS.name, "invented", {"shelf": "a"}),
            Post(own, UNFOLDED.name, "said", 5),
            EVENTS.post(own, good),
            UNFOLDED.post(own, "hello"),
        )
        with store.read() as snapshot:
            assert [*ITEMS(snapshot.view(Stock, own.id)).values()] == [good]
            said = snapshot.scan(Topic(own.id, UNFOLDED.name))
            assert [*map(UNFOLDED.decode, said)] == ["hello"]
        assert store.engine.malformed() == 3

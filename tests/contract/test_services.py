"""How a node makes, connects and supervises its features' services."""

from dataclasses import dataclass

import pytest
import trio

from kithmesh.base.errors import Invalid
from kithmesh.features.contract import (
    Activity,
    Feature,
    Service,
    Supervisor,
    background_task,
    multiport,
    on_append,
    on_change,
    on_start,
    port,
    provides,
    reacts_to,
)
from kithmesh.store import Channel, Post, Store


class Early(Service):
    @port
    def colour(self):
        return "grey"

    @multiport
    def sizes(self, factor): ...


@dataclass(eq=False)
class Late(Service):
    early: Early

    @provides(Early.colour)
    def _colour(self):
        return "red"

    @provides(Early.sizes, "a", "b")
    def _size(self, factor):
        return 2 * factor


EARLY, LATE = Feature("early", services=[Early]), Feature("late", services=[Late])


async def test_a_port_has_its_default_until_a_later_feature_provides_it(running):
    async with running(EARLY) as services:
        assert (services[Early].colour(), services[Early].sizes(1)) == ("grey", [])
    async with running(EARLY, LATE) as services:
        early = services[Early]
        assert services[Late].early is early
        assert (early.colour(), early.sizes(3), [*early.sizes.by_key]) == ("red", [6], ["a", "b"])


async def test_a_second_provider_and_an_undeclared_need_are_refused(running):
    rival = Feature("rival", services=[type("Rival", (Late,), {})])
    vague = Feature("vague", services=[type("Vague", (Service,), {"__init__": lambda _, it: None})])
    for features, said in (
        ([EARLY, LATE, rival], "two providers"),
        ([LATE], "no loaded feature"),
        ([vague], "annotate it of Vague"),
    ):
        with pytest.raises(TypeError, match=said):
            async with running(*features):
                pass


class Faulty(Service):
    runs = 0

    @on_start()
    async def prepare(self):
        raise KeyError

    @background_task()
    async def never_ready(self, task_status):
        raise OSError

    @background_task()
    async def work(self):
        self.runs += 1
        raise ValueError("a user's words")

    @reacts_to("notes")
    async def react(self, _):
        raise IndexError

    @on_change("notes")
    def hear(self, _):
        raise TypeError

    @on_append()
    def look(self, _):
        raise TypeError


class Sound(Service):
    def __init__(self):
        self.did = set()

    @background_task(Activity.ONLINE)
    async def work(self):
        self.did.add("worked")

    @background_task(Activity.ONLINE | Activity.LISTENING)
    async def listen(self):
        self.did.add("listened")

    @reacts_to("notes")
    async def react(self, topics):
        self.did.update(topic.stream for topic in topics or ())

    @on_change("other")
    def hear(self, _):
        self.did.add("heard of another stream")


async def test_a_crash_in_one_feature_is_reported_and_stops_no_other(running, monkeypatch):
    monkeypatch.setattr("kithmesh.base.tasks._RESTART_SECONDS", 0.01)
    features = Feature("faulty", services=[Faulty]), Feature("sound", services=[Sound])
    async with running(*features) as services:
        store = services[Store]
        await store.settle()
        await store.write(Post(Channel.own(store.me), "notes", "note", {}))
        with trio.fail_after(10):
            while services[Faulty].runs < 3 or len(services[Sound].did) < 2:  # noqa: ASYNC110
                await trio.sleep(0.01)
        assert services[Sound].did == {"worked", "notes"}
        crashes = {each.where.partition(".")[2]: each for each in services[Supervisor].crashes}
    assert {*crashes} == {"prepare", "never_ready", "work", "react", "hear", "look"}
    assert {each.feature for each in crashes.values()} == {"faulty"}
    assert crashes["work"].count >= 3 and crashes["work"].error == "ValueError"


async def test_a_start_that_the_opener_must_mend_stops_the_opening(running):
    class Misconfigured(Service):
        @on_start()
        async def prepare(self):
            raise Invalid("rename one")

    with pytest.raises(Invalid, match="rename one"):
        async with running(Feature("misconfigured", services=[Misconfigured])):
            pass

"""Times nearly every operation through Python, HTTP and `kith`, as a home grows a hundredfold.

Two nodes in this process live through the days of `chores/`. Each operation has two times: how
long its caller waits, and the processor time of both nodes until they are at rest again. The second
counts what it leaves to reactors and to the peer.
"""

import argparse
import inspect
import random
import shlex
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import trio
import trio.testing
from chores import COMMANDS, DAILY, OCCASIONAL, TOOLS, move_in
from processes import KITH, PATIENCE

from kithmesh.api import Client, open_node, open_store
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.core.peers import Peers
from kithmesh.features.network.mailboxes import Mailboxes

SYLLABLES = ["ka", "lo", "mün", "ré", "shi", "東", "ва", "or", "te", "pan", "ix", "u"]


class Day:
    """What makes one day's input differ from another's."""

    def __init__(self, number, card, folder):
        self.number, self.card, self.folder = number, card, folder
        self.draw = random.Random(number)

    def say(self, count):
        sizes = (self.draw.randint(2, 5) for _ in range(count))
        return " ".join("".join(self.draw.choices(SYLLABLES, k=size)) for size in sizes)


class Operations:
    """Stands for a node or one of its parts, and gives each call to `call` by its dotted name."""

    def __init__(self, call, name=""):
        self._call, self._name = call, name

    def __getattr__(self, name):
        return Operations(self._call, f"{self._name}.{name}".lstrip("."))

    def __call__(self, *arguments, **options):
        return self._call(self._name, *arguments, **options)


def drained(result):
    return list(result) if isinstance(result, Iterator) else result


async def in_python(node, name, /, *arguments, **options):
    result = attrgetter(name)(node)(*arguments, **options)
    if isinstance(result, AsyncIterator):
        return [piece async for piece in result]
    return await result if inspect.isawaitable(result) else drained(result)


async def over_http(client, name, /, *arguments, **options):
    method = attrgetter(name)(client)
    return await trio.to_thread.run_sync(lambda: drained(method(*arguments, **options)))


class Sweep:
    """The two nodes, and the days that they have lived."""

    def __init__(self, folder, alice, bob):
        self.folder, self.alice, self.bob, self.days = folder, alice, bob, 0

    def is_at_rest(self):
        """Each has taken in all that the other has for it, unless sync is paused."""
        nodes = self.alice, self.bob
        peers = [node.services[Peers] for node in nodes]
        is_level = all(each.sessions and all(s.idle for s in each.sessions) for each in peers)
        for mailboxes in (node.services[Mailboxes] for node in nodes):
            is_level &= all(map(mailboxes._is_done, mailboxes.policy.plans))
        return (is_level or self.is_apart()) and all(node.store.settled for node in nodes)

    def is_apart(self):
        return self.alice.services[Peers].paused or not self.bob.services[Contacts].people.records

    async def rest(self):
        with trio.fail_after(PATIENCE):
            await trio.testing.wait_all_tasks_blocked()
            while not self.is_at_rest():
                await trio.sleep(0.001)
                await self.alice.store.settle()
                await self.bob.store.settle()
                await trio.testing.wait_all_tasks_blocked()

    def timed(self, call, times):
        async def timing(name, /, *arguments, **options):
            began, worked = time.perf_counter(), time.process_time()
            result = await call(name, *arguments, **options)
            waited = time.perf_counter() - began
            await self.rest()
            times[name].append((waited, time.process_time() - worked))
            return result

        return Operations(timing)

    async def next_day(self):
        self.days += 1
        with tempfile.TemporaryDirectory(dir=self.folder) as home:
            async with open_store(home, api=None, online=False, listen="127.0.0.1:0") as stranger:
                return Day(self.days, stranger.identity.get().card, self.folder)

    async def live(self, call, days, chores):
        """Returns the times of alice's calls, by operation."""
        times = defaultdict(list)
        bob = self.timed(partial(in_python, self.bob), defaultdict(list))
        for _ in range(days):
            day = await self.next_day()
            for chore in chores:
                await chore(self.timed(call, times), bob, day)
        return times

    async def command(self, line, day):
        words = shlex.split(line.format(word=day.say(1), words=shlex.quote(day.say(6))))
        home = ["--home", str(self.folder / "alice")]
        await trio.run_process([*KITH, *words, *home], capture_stdout=True)

    async def measure(self, days):
        """The median times of each operation, by its way in and its name."""
        chores = (*DAILY, *OCCASIONAL)
        times = {"Python": await self.live(partial(in_python, self.alice), days, chores)}
        with await trio.to_thread.run_sync(Client, self.folder / "alice") as client:
            times["HTTP"] = await self.live(partial(over_http, client), days, chores)
        kith = self.timed(self.command, times.setdefault("kith", defaultdict(list)))
        for _ in range(days):
            day = await self.next_day()
            for line in COMMANDS:
                await getattr(kith, line)(day)
        return {
            (way, name): [statistics.median(column) for column in zip(*each, strict=True)]
            for way, by_name in times.items()
            for name, each in by_name.items()
        }


def opening(home):
    return open_node(home, api="127.0.0.1:0", listen="127.0.0.1:0", tools=TOOLS)


async def sweep(folder, days):
    async with opening(folder / "alice") as alice, opening(folder / "bob") as bob:
        both = Sweep(folder, alice, bob)
        calls = [partial(in_python, node) for node in (alice, bob)]
        await move_in(*(both.timed(call, defaultdict(list)) for call in calls), folder)
        small = await both.measure(timed := max(1, days // 100))
        await both.live(calls[0], days - both.days, DAILY)
        return small, await both.measure(timed), operations_of(alice)


def operations_of(node):
    parts = {name: part for name, part in vars(node).items() if type(part) is SimpleNamespace}
    return [f"{name}.{method}" for name, part in parts.items() for method in vars(part)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=100, help="of the large home")
    with tempfile.TemporaryDirectory(prefix="kith-sweep-") as folder:
        small, large, operations = trio.run(sweep, Path(folder), parser.parse_args().days)
    print(f"{'In ms, by what growth adds':44}{'waited':>16}{'worked':>16}")
    for key in sorted(small, key=lambda key: small[key][1] - large[key][1]):
        figures = (1000 * home[key][column] for column in (0, 1) for home in (small, large))
        print(f"{' '.join(key):44}" + "".join(f"{each:8.1f}" for each in figures))
    print("Not timed:", ", ".join(name for name in operations if ("Python", name) not in small))


if __name__ == "__main__":
    main()

"""Times nearly every operation through Python, HTTP and `kith`, as a home grows a hundredfold.

Two nodes in this process live through the days of `chores.py`. Each operation has two times: how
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
from functools import partial
from operator import attrgetter
from pathlib import Path

import trio
import trio.testing
from chores import CHORES, COMMANDS, TOOLS, move_in
from processes import KITH

from kithmesh.api import Client, open_node, open_store

SYLLABLES = ["ka", "lo", "mün", "ré", "shi", "東", "ва", "or", "te", "pan", "ix", "u"]


class Day:
    """What makes one day's input differ from another's."""

    def __init__(self, number, card):
        self.number, self.card, self.draw = number, card, random.Random(number)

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


async def in_python(node, name, /, *arguments, **options):
    result = attrgetter(name)(node)(*arguments, **options)
    return await result if inspect.isawaitable(result) else result


async def over_http(client, name, /, *arguments, **options):
    return await trio.to_thread.run_sync(partial(attrgetter(name)(client), *arguments, **options))


class Sweep:
    """The two nodes, and the days that they have lived."""

    def __init__(self, folder, alice, bob):
        self.folder, self.alice, self.bob, self.days = folder, alice, bob, 0

    async def rest(self):
        await trio.testing.wait_all_tasks_blocked()
        while not (self.alice.store.settled and self.bob.store.settled):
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
                return Day(self.days, stranger.identity.get().card)

    async def live(self, call, days):
        """Returns the times of alice's calls, by operation."""
        times = defaultdict(list)
        bob = self.timed(partial(in_python, self.bob), defaultdict(list))
        for _ in range(days):
            day = await self.next_day()
            for chore in CHORES:
                await chore(self.timed(call, times), bob, day)
        return times

    async def command(self, line, day):
        words = shlex.split(line.format(word=day.say(1), words=shlex.quote(day.say(6))))
        home = ["--home", str(self.folder / "alice")]
        await trio.run_process([*KITH, *words, *home], capture_stdout=True)

    async def measure(self, days):
        """The median times of each operation, by its way in and its name."""
        times = {"Python": await self.live(partial(in_python, self.alice), days)}
        with await trio.to_thread.run_sync(Client, self.folder / "alice") as client:
            times["HTTP"] = await self.live(partial(over_http, client), days)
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
        await both.live(calls[0], days - both.days)
        return small, await both.measure(timed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=100, help="of the large home")
    with tempfile.TemporaryDirectory(prefix="kith-sweep-") as folder:
        small, large = trio.run(sweep, Path(folder), parser.parse_args().days)
    print(f"{'In ms, by what growth adds':44}{'waited':>16}{'worked':>16}")
    for key in sorted(small, key=lambda key: small[key][1] - large[key][1]):
        figures = (1000 * home[key][column] for column in (0, 1) for home in (small, large))
        print(f"{' '.join(key):44}" + "".join(f"{each:8.1f}" for each in figures))


if __name__ == "__main__":
    main()

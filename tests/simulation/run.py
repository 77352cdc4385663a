"""One seed, from its first node to its last check."""

import hashlib
import logging
import random
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import trio

from kithmesh.base.tasks import background

from .checks import Checks
from .determinism import deterministic
from .faults import FAULTS
from .story import Story
from .world import World

# In simulated seconds. A dead connection takes a minute to be noticed.
WAITS = (3, 20, 60, 120)
# No sync is waited for there, and a simulated restart loses nothing either way.
MEMORY = Path("/dev/shm") if Path("/dev/shm").is_dir() else None
EXPECTED_WARNINGS = ("was copied or restored", "was revoked", "not a member of that room")


class Outcome(NamedTuple):
    seed: int
    hosts: int
    forks: int
    fingerprint: str  # of all that every node holds in the end
    failure: str | None
    story: list[str]


class Warnings(logging.Handler):
    """Honest nodes have nothing to hold against each other."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        if not any(words in record.getMessage() for words in EXPECTED_WARNINGS):
            self.lines.append(
                record.getMessage() + (f": {record.exc_info[1]!r}" if record.exc_info else "")
            )


async def play(story, warnings):
    await story.begin()
    await story.tell()
    await story.world.heal()
    for wait in WAITS:
        await trio.sleep(wait)
        try:
            await (checks := Checks(story)).all()
            break
        except AssertionError:
            if wait == WAITS[-1]:
                raise
    # What is still on its way would otherwise pass for the rebuild's doing.
    story.world.partition(range(len(story.world.hosts)), silently=False)
    await trio.sleep(1)
    await checks.rebuild(story.draw.choice(checks.live))
    lines = [line for line in warnings.lines if not (story.rotten and "damage" in line)]
    assert not lines, lines
    return [host.node.store.logs for host in story.world.hosts]


def simulate(seed, fault=None):
    warnings, stories, logs, failure = Warnings(), [], [], None

    async def main(directory):
        async with background() as nursery:
            world = World(nursery, Path(directory), random.Random(f"network {seed}"))
            stories.append(Story(world, random.Random(seed)))
            return await play(stories[0], warnings)

    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="kith-", dir=MEMORY))
        clock = stack.enter_context(deterministic(seed))
        if fault:
            stack.enter_context(FAULTS[fault]())
        (logger := logging.getLogger("kithmesh")).addHandler(warnings)
        stack.callback(logger.removeHandler, warnings)
        try:
            logs = trio.run(main, directory, clock=clock)
        except Exception as error:
            failure = "".join(traceback.format_exception(error))
    held = repr([sorted(each.heads.items()) for each in logs]).encode()
    forks = len(set().union(*(each.forked for each in logs)))
    (story,) = stories
    fingerprint = hashlib.sha256(held).hexdigest()[:16]
    return Outcome(seed, len(story.world.hosts), forks, fingerprint, failure, story.log)

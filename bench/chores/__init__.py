"""What `sweep.py` has a home do. Each day leaves more behind.

In a chore, `alice` and `bob` have the parts of a `Node`, but every method is awaited, and returns
once both nodes are at rest. `day.say` gives that many words that no benchmark was tuned to.
"""

from . import everyday, household, upkeep
from .everyday import TOOLS

__all__ = ["COMMANDS", "DAILY", "OCCASIONAL", "TOOLS", "move_in"]

DAILY = (*everyday.CHORES, *household.CHORES)
# Done only on the days that are timed.
OCCASIONAL = upkeep.CHORES
# Those of `kith`, whose own start takes most of their time.
COMMANDS = (
    "status",
    "contacts",
    "list",
    "chat bob {words}",
    "read bob",
    "search {word}",
    "room new {word}",
    "room list",
    "room set office motto {words}",
    """stream append costs spent '{{"amount": 1}}'""",
    "query spent",
    "vault search {word}",
    "post {words}",
    "feed",
    "task new bob {words}",
    "job list",
    "audit",
    "mailbox list",
    "phone list",
    "family list",
    "team list",
    "logs",
    "doctor",
    "verify",
    "rebuild",
    "compact",
)


async def move_in(alice, bob, folder):
    """What is done once, before the first day."""
    await everyday.move_in(alice, bob, folder)
    await household.move_in(alice, bob)

"""Dropping erased payloads from the logs, once the views no longer need to read them.

A step only lists them in the `purge` table, and so a crash leaves nothing half erased.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import groupby, islice

from ..channels.erasures import DROP
from ..database import Database
from ..log import Damaged, Logs, Run
from .snapshot import Snapshot

_ENTRIES = 2000

Edit = Callable[[Callable[[Snapshot], object]], Awaitable[None]]


async def purge(logs: Logs, views: Database, edit: Edit) -> None:
    """Do all that is listed, which may also be to fetch a payload again. No step may run."""
    while True:
        with views.read() as txn:
            rows = list(islice(txn["purge"].scan(), _ENTRIES))
        done: list[bytes] = []
        for (run, order), group in groupby(rows, lambda row: (Run.from_key(row[0]), row[1])):
            keys = [key for key, _ in group]
            seqs = (int.from_bytes(key[-8:]) for key in keys)
            # Logs put back from an older copy may no longer hold them.
            held = [seq for seq in seqs if seq < logs.head(run).count]
            with suppress(Damaged):  # a step after its healing does it
                await (logs.erase if order == DROP else logs.restore)(run, held)
                done += keys
        if not done:
            return
        await edit(partial(_forget, done))


def _forget(keys: list[bytes], snapshot: Snapshot) -> None:
    for key in keys:
        snapshot.txn["purge"].delete(key)

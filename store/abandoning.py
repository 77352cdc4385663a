"""Giving up damaged entries of which no copy is left, so that the home is whole without them.

A run cannot be proved past an entry that is lost, so it is cut there. What this home wrote after
that place is not lost with it: the log is declared forked, which stops it for every peer, and a
new key writes all that is sound again, as after any fork (rule 7).
"""

import secrets
from collections.abc import AsyncIterator

from ..base.progress import Job
from ..crypto import SigningKey
from .inheritance import Inheritance
from .log import Checkpoint, Claim, Entry, Fork, Logs, Run
from .store import Store

_READ_BYTES = 256 << 10


def own_damaged_keys(store: Store) -> list[SigningKey]:
    """Of the logs that this home wrote, and that are to be cut."""
    logs = {run.log for run in store.mender.cuts()} & {store.logs.own, *store.replaced}
    return [key for key in (store.logs.key, *store.device.former_keys) if key.public in logs]


async def abandon(store: Store) -> int:
    """Returns how many entries are gone from here. A peer that has them brings them back."""
    logs, keys = store.logs, own_damaged_keys(store)
    own = {key.public for key in keys}
    cut = (
        logs.head(run).count - seq for run, seq in store.mender.cuts().items() if run.log not in own
    )
    lost = sum(cut) + sum(
        each.length for each in logs.known_damage() if each.run.log in own and each.is_of_entries
    )
    for key in keys:
        await logs.stored(logs.queue_fork(Fork(_any_claim(key), _any_claim(key))))
    await store.succession.ensure()
    inheritance = Inheritance(store)
    for run in sorted(
        run for log in own.intersection(inheritance.logs()) for run in logs.runs_of(log)
    ):
        await inheritance.take(run, logs.head(run).leaf, logs.own, _sound_entries(logs, run))
    async with store.engine.exclusive():
        await store.mender.cut()
    await store.engine.rebuild(Job("rebuild", 0))
    await store.engine.edit(lambda snapshot: snapshot.timeline.void_missing())
    for rebuilder in store.rebuilders:
        await rebuilder()
    return lost


def _any_claim(key: SigningKey) -> Claim:
    leaf = secrets.token_bytes(32)
    return Claim(Checkpoint.sign(key, 1, leaf), 0, 0, leaf, ())


async def _sound_entries(logs: Logs, run: Run) -> AsyncIterator[list[Entry]]:
    seq, count = 0, logs.head(run).count
    holes = [(each.seq, each.stop) for each in logs.damage.get(run, []) if each.is_of_entries]
    for start, stop in (*holes, (count, count)):
        while entries := logs.read(run, seq, start - seq, _READ_BYTES):
            yield entries
            seq += len(entries)
        seq = stop

"""Giving up damaged entries of which no copy is left, so that the home is whole without them.

A run cannot be proved past an entry that is lost, so it is cut there. What this home wrote after
that place is not lost with it: the log is declared forked, which stops it for every peer, and a
new key writes all that is sound again, as after any fork (rule 7). So it does a damaged message
or event that the views still hold.
"""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from .. import ext
from ..base import cbor
from ..base.errors import Malformed
from ..base.progress import Job
from ..crypto import SigningKey
from .channels import Event, Keyring, payloads
from .channels.ids import UNENCRYPTED
from .channels.payloads import Form
from .inheritance import Inheritance
from .log import Checkpoint, Claim, Damage, Entry, Fork, Logs, Run
from .projections import Snapshot
from .store import Store

_READ_BYTES = 256 << 10


def own_damaged_keys(store: Store) -> list[SigningKey]:
    """Of the logs that this home wrote, and that are to be cut."""
    logs = {run.log for run in store.mender.cuts()} & {store.logs.own, *store.replaced}
    return [key for key in (store.logs.key, *store.device.former_keys) if key.public in logs]


async def abandon(store: Store) -> int:
    """Returns how many entries are gone from here. A peer that has them brings them back."""
    logs, keys, inheritance = store.logs, own_damaged_keys(store), Inheritance(store)
    for key in keys:
        await logs.stored(logs.queue_fork(Fork(_any_claim(key), _any_claim(key))))
    await store.succession.ensure()
    own = {key.public for key in keys}.intersection(inheritance.logs())
    cuts = store.mender.cuts()
    lost = sum(logs.head(run).count - seq for run, seq in cuts.items() if run.log not in own)
    lost += store.mender.awaited()
    for run in sorted(run for log in own for run in logs.runs_of(log)):
        with store.read() as snapshot:
            holes = {
                damage: list(_remade(store, snapshot, damage))
                for damage in logs.damage.get(run, [])
                if damage.is_of_entries
            }
        lost += sum(damage.length - len(remade) for damage, remade in holes.items())
        await inheritance.take(run, logs.head(run).leaf, logs.own, _entries(logs, run, holes))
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


async def _entries(
    logs: Logs, run: Run, holes: dict[Damage, list[Entry]]
) -> AsyncIterator[list[Entry]]:
    seq, end = 0, Damage(run, logs.head(run).count, None, "")
    for damage, remade in (holes | {end: []}).items():
        while entries := logs.read(run, seq, damage.seq - seq, _READ_BYTES):
            yield entries
            seq += len(entries)
        yield remade
        seq = damage.stop


def _remade(store: Store, snapshot: Snapshot, damage: Damage) -> Iterator[Entry]:
    """Entries for the events that damaged ones made. What is left of each names its readers."""
    run = damage.run
    for event in snapshot.timeline.within(run.channel):
        is_hit = event.log == run.log and damage.seq <= event.seq < damage.stop
        if is_hit and not event.erased and (remains := store.mender.remains(run, event.seq)):
            with suppress(Malformed):
                if payload := _sealed(snapshot, event, payloads.split(remains.payload or b"")[1]):
                    records = ext.pack_payloads([payload], remains.erasable, 0)
                    yield from ext.unpack_entries(records, event.seq, 0)


def _sealed(snapshot: Snapshot, event: Event, key_id: bytes) -> bytes | None:
    plaintext = cbor.encode(event[Event._fields.index("clock") :])
    if event.channel[0] in UNENCRYPTED:
        return payloads.header(Form.ENVELOPE) + plaintext
    key = Keyring(snapshot.txn).key(event.channel, event.log, key_id)
    return key and key.encrypt_many(Form.ENVELOPE, [plaintext])[0]

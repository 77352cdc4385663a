"""Giving up damaged entries of which no copy is left, so that the home is whole without them.

A run cannot be proved past an entry that is lost, so it is cut there. What this home wrote after
that place is not lost with it: the log is declared forked, which stops it for every peer, and a
new key writes all that is sound again, as after any fork (rule 7). So it does a damaged message
or event that the views still hold.
"""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import NamedTuple

from .. import ext
from ..base import cbor
from ..base.progress import Job
from ..crypto import SigningKey
from .channels import RESERVED, WORDS, Event, Keyring, payloads
from .channels.ids import UNENCRYPTED
from .channels.keyring import ChannelKey
from .channels.payloads import Form
from .contents import GIVEN_UP
from .inheritance import Inheritance
from .log import Checkpoint, Claim, Damage, Damaged, Entry, Fork, Logs, Run
from .projections import Snapshot
from .store import Store

_READ_BYTES = 256 << 10
_NEIGHBOURS = 16


class Loss(NamedTuple):
    """Entries of one run that are gone from here, the first of them at `seq`."""

    run: Run
    seq: int
    entries: int


def own_damaged_keys(store: Store) -> list[SigningKey]:
    """Of the logs that this home wrote, and that are to be cut."""
    logs = {run.log for run in store.mender.cuts()} & {store.logs.own, *store.replaced}
    return [key for key in (store.logs.key, *store.device.former_keys) if key.public in logs]


async def abandon(store: Store) -> list[Loss]:
    """Returns what is gone from here. A peer that has it brings it back."""
    logs, keys, inheritance = store.logs, own_damaged_keys(store), Inheritance(store)
    for key in keys:
        await logs.stored(logs.queue_fork(Fork(_any_claim(key), _any_claim(key))))
    await store.succession.ensure()
    own = {key.public for key in keys}.intersection(inheritance.logs())
    cuts = store.mender.cuts()
    lost = [Loss(r, seq, logs.head(r).count - seq) for r, seq in cuts.items() if r.log not in own]
    lost += (Loss(each.run, each.seq, each.length) for each in store.mender.awaited())
    for run in sorted(run for log in own for run in logs.runs_of(log)):
        with store.read() as snapshot:
            holes = {
                damage: list(_remade(store, snapshot, damage))
                for damage in logs.damage.get(run, [])
                if damage.is_of_entries
            }
        lost += (Loss(run, each.seq, each.length - len(remade)) for each, remade in holes.items())
        # With holes it is not the branch that ends in this leaf, which a peer may yet give whole.
        name = logs.head(run).leaf + (b"in part" if holes else b"")
        await inheritance.take(run, name, logs.own, _entries(logs, run, holes))
    rows = [(run.key, b"") for run in logs.damage]
    await store.engine.edit(lambda snapshot: snapshot.records(GIVEN_UP).put_many(rows))
    async with store.engine.exclusive():
        await store.mender.cut()
    await store.engine.rebuild(Job("rebuild", 0))
    await store.engine.edit(lambda snapshot: snapshot.timeline.void_missing())
    await store.rebuild_beside_views()
    return [each for each in lost if each.entries]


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
    """Entries for the events that damaged ones made, under the keys that name their readers."""
    run, keyring = damage.run, Keyring(snapshot.txn)
    around = _key_around(store.logs, keyring, damage)
    for event in snapshot.timeline.within(run.channel):
        if event.log != run.log or not damage.seq <= event.seq < damage.stop or event.erased:
            continue
        plaintext = cbor.encode(event[Event._fields.index("clock") :])
        remains = store.mender.remains(run, event.seq)
        own_key = remains and keyring.key(run.channel, run.log, _key_id(remains))
        if run.channel[0] in UNENCRYPTED:
            payload = payloads.header(Form.ENVELOPE) + plaintext
        elif key := own_key or around:
            (payload,) = key.encrypt_many(Form.ENVELOPE, [plaintext])
        else:
            continue
        erasable = event.stream.startswith(WORDS) or not event.stream.startswith(RESERVED)
        records = ext.pack_payloads(
            [payload], remains.erasable if remains and own_key else erasable, 0
        )
        yield from ext.unpack_entries(records, event.seq, 0)


def _key_around(logs: Logs, keyring: Keyring, damage: Damage) -> ChannelKey | None:
    """The key that was in use both before and after the damage, and so within it."""
    run, first = damage.run, max(0, damage.seq - _NEIGHBOURS)
    with suppress(Damaged):
        before = map(_key_id, reversed(logs.read(run, first, damage.seq - first)))
        key = keyring.key(run.channel, run.log, next(filter(any, before), b""))
        # A grant after it may be of an older key, for a new device.
        later = (e for e in logs.read(run, damage.stop, _NEIGHBOURS) if e.erasable)
        newest = keyring.newest(run.channel, run.log)
        if key and key.id == next(filter(any, map(_key_id, later)), newest and newest.id):
            return key
    return None


def _key_id(entry: Entry) -> bytes:
    return (entry.payload or b"")[2 : payloads.HEADER_BYTES]

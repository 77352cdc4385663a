"""What a backup holds: the logs as batches, the files, and what the node knows of its own past.

Batches are what a peer would be sent, so the node runs on meanwhile, nothing that was erased is
copied from free space, and every entry is verified both when it is written and when it is restored.
"""

import io
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, nullcontext, suppress
from enum import IntEnum
from itertools import islice
from pathlib import Path
from typing import IO

import trio

from .. import ext
from ..base import cbor
from ..base.errors import Invalid, Malformed, check_version
from ..base.files import replacing, reporting, write_private
from ..crypto import Device, Owner
from ..crypto.backups import DAMAGED, Sealer, unseal
from .blobs import CHUNK_BYTES, Blob
from .channels.arrivals import Arrivals
from .contents import DROPPED, GIVEN_UP, Contents, Counts
from .log import Batch, Damaged, Fork, Run
from .projections.converting import first_format
from .projections.snapshot import KEPT_BY_REBUILD, VERSION
from .store import Store, open_logs, open_views
from .succession import first_entry

# Small files of the home that go along as they are.
_SETTINGS = ("settings.json", "endpoints.json", "model.json")
_ROWS = 2000
# Up to this much is set aside in memory, so that a full disk can still be backed up.
_SPOOL_BYTES = 64 << 20


class _Section(IntEnum):
    HEAD = 1
    ROWS = 2
    BATCH = 3
    FORK = 4
    FILE = 5
    PIECE = 6


async def back_up(store: Store) -> AsyncIterator[bytes]:
    """The file, a piece at a time. It holds every write that was acknowledged before it began.

    Damage is raised before the first piece, unless it befalls the home meanwhile.
    """
    await store.check_whole()
    sealer = Sealer(store.device)
    start = sealer.start + sealer.seal(_head(store))
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(store.directory)) as spool:
        async with store.engine.exclusive():
            await trio.to_thread.run_sync(_spool_rows, store, sealer, spool)
        heads, forks = dict(store.logs.heads), [*filter(None, store.logs.stops.values())]
        yield start
        while piece := await trio.to_thread.run_sync(spool.read, CHUNK_BYTES):
            yield piece
    blobs = [blob for blob in store.blobs.held.values() if blob.is_whole or blob.is_damaged]
    total = sum(head.taken for head in heads.values()) + sum(b.attachment.size for b in blobs)
    runs: dict[Run, Counts] = {}
    with store.jobs.track("backup", total) as job:
        for run, head in heads.items():
            held = 0
            for batch in store.logs.batches(run, head.count):
                held += batch.span.length - len(ext.absent_in(batch.span.records))
                job.done = min(total, job.done + batch.size)
                yield sealer.seal(bytes([_Section.BATCH]) + batch.encode())
                await trio.lowlevel.checkpoint()
            runs[run] = Counts(head.count, held, head.lacking)
        for fork in forks:
            yield sealer.seal(bytes([_Section.FORK]) + fork.encode())
        for blob in blobs:
            sections = _sections_of(blob)
            try:
                while section := await trio.to_thread.run_sync(next, sections, None):
                    job.done = min(total, job.done + len(section))
                    yield sealer.seal(section)
            except Damaged:
                store.blobs.report(blob)
                raise
    files = {blob.attachment.id for blob in blobs}
    with store.read() as snapshot:
        absent = set(snapshot.timeline.files()) - files - set(snapshot.records(DROPPED).keys())
        given_up = set(map(Run.from_key, snapshot.records(GIVEN_UP).keys()))
    yield sealer.end() + Contents(runs, files, absent, given_up).seal(store.device.nonce_key)


def _sections_of(blob: Blob) -> Iterator[bytes]:
    # One that was erased meanwhile is left out.
    with reporting(blob.path), suppress(FileNotFoundError), blob.path.open("rb") as file:
        yield bytes([_Section.FILE]) + blob.attachment.id
        yield from (bytes([_Section.PIECE]) + piece for piece in blob.pieces(file))


def _head(store: Store) -> bytes:
    paths = (store.directory / name for name in _SETTINGS)
    settings = {path.name: path.read_text("utf-8-sig") for path in paths if path.exists()}
    seeds = [store.device.seed, *store.device.former]
    return bytes([_Section.HEAD]) + cbor.encode([VERSION, seeds, settings])


def _spool_rows(store: Store, sealer: Sealer, spool: IO[bytes]) -> None:
    """Arrival numbers and reactors' cursors, so that a restored home repeats no reaction."""
    with reporting(store.directory), store.read() as snapshot:
        for name in KEPT_BY_REBUILD:
            rows = snapshot.txn[name].scan()
            while some := list(islice(rows, _ROWS)):
                spool.write(sealer.seal(bytes([_Section.ROWS]) + cbor.encode([name, some])))
        spool.seek(0)


async def restore(file: IO[bytes], owner: Owner, directory: Path) -> Device:
    """Fill an empty directory. Returns the new device, whose log has begun there."""
    sections = unseal(file, owner)
    new = owner.new_device()
    version, seeds = _take_head(sections, directory)
    device = Device(new.seed, new.certificate, new.nonce_key, seeds)
    (directory / "files").mkdir(mode=0o700)
    with (
        open_logs(directory, device) as logs,
        closing(open_views(directory)) as views,
        first_format(views) if version == 1 else nullcontext(views) as tables,
        ExitStack() as writing,
    ):
        blob: IO[bytes] | None = None
        for section in sections:
            kind, body = int.from_bytes(section[:1]), section[1:]
            if kind == _Section.ROWS:
                name, rows = _rows_in(body)
                with tables.write() as txn:
                    txn[name].put_many(rows)
            elif kind == _Section.BATCH:
                await logs.accept(Batch.decode(body).verify())
            elif kind == _Section.FORK:
                await logs.stored(logs.queue_fork(Fork.decode(body)))
            elif kind == _Section.FILE:
                writing.close()
                path = directory / "files" / cbor.blob(body, 32).hex()
                blob = writing.enter_context(replacing(path))
            elif kind == _Section.PIECE and blob:
                blob.write(body)
            else:
                raise Malformed("a backup holds a section of no known kind")
        if (rest := file.read()) and not Contents.read(io.BytesIO(rest), device.nonce_key):
            raise Invalid(DAMAGED)
        await logs.append(first_entry(device))
    with closing(open_views(directory)) as views, views.write() as txn:
        Arrivals(txn).leap()  # or a cursor from after the backup would skip what comes next
    return device


def _take_head(sections: Iterator[bytes], directory: Path) -> tuple[int, tuple[bytes, ...]]:
    """Returns the version of its tables, and the seeds of the devices that the home was."""
    version, seeds, settings = cbor.array(cbor.decode(next(sections, b"")[1:]), 3)
    if cbor.uint(version) != 1:
        check_version("this backup's tables", version, VERSION)
    given: Mapping[str, object] = settings
    for name in _SETTINGS:
        if name in given:
            write_private(directory / name, cbor.text(given[name], 4 << 20))
    return version, tuple(cbor.blob(seed, 32) for seed in cbor.array(seeds, 1, 1024))


def _rows_in(body: bytes) -> tuple[str, Iterable[tuple[bytes, bytes]]]:
    name, rows = cbor.array(cbor.decode(body), 2)
    if name not in KEPT_BY_REBUILD:
        raise Malformed("a backup holds a table of no known name")
    pairs = (cbor.array(row, 2) for row in cbor.array(rows, 1, _ROWS))
    return name, [(cbor.blob(key), cbor.blob(value)) for key, value in pairs]

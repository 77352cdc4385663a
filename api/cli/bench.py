"""`kith bench`: this machine's own figures."""

from pathlib import Path
from typing import Annotated

import trio
import typer

from ...base.errors import Invalid, TooLarge
from ...ext import sha_paths
from ...store.log import MAX_PAYLOAD
from ..measuring import Workload, measure
from .command import Kith
from .terminal import table

# They are all held in memory.
_MAX_BYTES = 4 << 30
_ENTRY_COST = 64
_SHOWN = {
    "append_per_s": ("append", "entries a second", 0),
    "scan_per_s": ("read in order", "entries a second", 0),
    "verify_per_s": ("verify", "entries a second", 0),
    "first_sync_per_s": ("first sync", "entries a second", 0),
    "live_ms": ("append until at the peer", "ms", 2),
    "wire_overhead_bytes": ("overhead on the wire", "bytes an entry", 1),
    "disk_bytes": ("on disk", "bytes an entry", 0),
}


def bench(
    kith: Kith,
    entries: Annotated[int, typer.Option(min=1, help="How many to append.")] = 100_000,
    size: Annotated[int, typer.Option(min=0, max=MAX_PAYLOAD, help="Bytes in each.")] = 256,
    batch: Annotated[int, typer.Option(min=1, help="Entries per append.")] = 1000,
    writers: Annotated[int, typer.Option(min=1, max=10_000, help="Appending at once.")] = 1,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="On the disk to measure.")
    ] = None,
) -> None:
    """Measure the raw log: every commit synced, every entry verified.

    It works in a temporary folder, over loopback, and does not touch your home.

    Examples:
      kith bench
      kith bench --entries 20000 --batch 1 --writers 64 --dir /mnt/data
    """
    if entries * (size + _ENTRY_COST) > _MAX_BYTES:
        raise TooLarge("that takes more than 4 GiB of memory: lower --entries or --size")
    if folder and not folder.is_dir():
        raise Invalid(f"there is no folder {folder}: make it, or choose another")
    workload = Workload(entries, size, batch, writers)
    figures = trio.run(measure, workload, folder)._asdict()
    rows = [
        [name, f"{figures[key]:,.{digits}f}", unit] for key, (name, unit, digits) in _SHOWN.items()
    ]
    kith.answer(
        {**workload._asdict(), "sha256": sha_paths()[-1], **figures},
        table(("raw log", "figure", "unit"), rows, ""),
    )

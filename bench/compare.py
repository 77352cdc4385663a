"""Runs Hypercore, the bare limits and Kithmesh in turn on one workload, and compares them."""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import beside
import events
import groups
import live
import messages
import raw
import replays
import rooms
import serving
import starting
from chart import draw

from kithmesh import ext


class Row(NamedTuple):
    unit: str
    against: str
    bound: str  # "at least" or "at most"
    target: float
    of_ratio: bool = True  # or else the target is for our own figure


def least(target, against, unit="/s"):
    return Row(unit, against, "at least", target)


def most(target, against, unit, of_ratio=True):
    return Row(unit, against, "at most", target, of_ratio)


RAW = {
    "append_batch": least(8, "Hypercore"),
    "append_single": least(1.5, "bare LMDB"),
    "append_concurrent": least(15, "append_single"),
    "verify": least(1.6 if "avx512" in ext.sha_paths() else 1.2, "OpenSSL", "blocks/s"),
    "verify_sha_ni": least(1.2, "OpenSSL", "blocks/s"),
    "scan": least(25, "Hypercore"),
    "first_sync": least(80, "Hypercore"),
    "sparse_sync": least(15, "Hypercore, dense"),
    "sparse_wire": most(256, "Hypercore, dense", "bytes", False),
    "distant_sync": least(1, "a gigabit link", "MB/s"),
    "live": most(0.8, "Hypercore", "ms"),
    "wire": most(8, "Hypercore", "bytes", False),
    "disk": most(330, "Hypercore", "bytes", False),
    "disk_single": most(330, "Hypercore", "bytes", False),
    "disk_channels": most(389, "Hypercore", "bytes", False),
}
WHOLE = {
    "messages_sync": least(7, "Hypercore, raw"),
    "messages_append": least(1, "messages_sync"),
    "messages_append_http": least(0.5, "messages_sync"),
    "rebuild": least(1, "messages_sync"),
    "room_sync": most(2, "bare Automerge", "s"),
    "query": most(3, "an empty route", "ms"),
    "blob": least(0.3, "bare Noise", "MB/s"),
    **{f"growth_{n}": most(1.3, "a tenth", "µs") for n in ("append", "sync")},
    **{f"growth_{n}": most(1.3, "a tenth", "ms") for n in ("start", "reconnect", "page")},
    "memory": most(1, "the limit", "MB"),
    "idle": most(2, "one core", "%", False),
    "send_among_many": most(1.3, "one contact", "ms"),
    "room_of_100": most(0.5, "links", "crossings"),
    "cli_list": most(0.6, "importing the server", "ms"),
}
EVENTS = {
    "event_single": most(1, "eventsourcing", "ms"),
    "event_concurrent": least(5, "eventsourcing, one writer"),
    "event_batch": least(3, "eventsourcing"),
    "event_batch_folded": least(1.5, "eventsourcing"),
    "event_read": least(5, "eventsourcing"),
    "event_live": most(1, "Hypercore", "ms"),
    "event_disk": most(500, "eventsourcing", "bytes", False),
    "event_disk_written": most(12_000, "eventsourcing", "bytes", False),
    "http_append": least(0.5, "an empty route"),
    "http_query": least(0.7, "an empty route"),
    **{name: most(50, "at rest", "ms", False) for name in beside.ROWS},
    "late_partitioned": most(2, "a hundredth", "ms"),
    "late_backlog": most(2, "in order", "s"),
    "subscribers": most(1.3, "a lone write", "ms"),
    "subscribers_changed": most(10, "a lone write", "ms"),
    "rooms_sync": most(12, "a tenth", "s"),
    "rooms_create": most(1.5, "the 30th", "ms"),
    "store_start": most(0.4, "the first release", "ms"),
}
SECTIONS = {"A program's events": EVENTS, "The raw log": RAW, "Chat, documents and files": WHOLE}
# These rows are of the slowest call, and so of the worst round.
SLOWEST = {*beside.ROWS}
# With how many rounds each is run. Any other row is the median of each side's rounds.
CASES = {
    raw.dense: 3,
    raw.small_commits: 3,
    raw.verify: 3,
    raw.sparse: 3,
    raw.disk_single: 1,
    raw.distant: 3,
    events.single_events: 3,
    events.event_batches: 3,
    events.event_disk: 1,
    live.event_live: 3,
    serving.http: 1,
    beside.beside_upkeep: 3,
    beside.beside_sync: 3,
    replays.late_events: 1,
    replays.late_backlog: 3,
    replays.subscribers: 3,
    rooms.rooms_sync: 1,
    rooms.rooms_create: 1,
    starting.store_start: 1,
    messages.messages: 3,
    messages.growth: 1,
    groups.room_sync: 1,
    groups.blob: 3,
    groups.contacts: 1,
    groups.large_room: 1,
}


def compare(cases, entries, rounds):
    found = defaultdict(list)
    for case in cases:
        for number in range(rounds or CASES[case]):
            print(f"{case.__name__}, round {number + 1}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(prefix="kith-compare-") as folder:
                for name, pair in case(Path(folder), entries).items():
                    found[name].append(pair)

    def median(name, side):
        # A reference may be that of another row, by its name.
        values = [pair[side] for pair in found[name]]
        if isinstance(values[0], str):
            return median(values[0], side)
        return max(values) if name in SLOWEST else statistics.median(values)

    sides = {name: (median(name, 0), median(name, 1)) for name in found}
    return {n: {"ours": a, "reference": b, "ratio": a / b} for n, (a, b) in sides.items()}


def is_met(row, result):
    figure = result["ratio" if row.of_ratio else "ours"]
    return figure >= row.target if row.bound == "at least" else figure <= row.target


def figure(number):
    """To three significant digits."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def table(rows, results):
    """As Markdown."""
    lines = [["Name", "Kithmesh", "Reference", "Ratio", "Target", "Met"]]
    for name, row in rows.items():
        if result := results.get(name):
            lines.append(
                [
                    f"`{name}`",
                    f"{figure(result['ours'])} {row.unit}".replace(" /", "/"),
                    f"{figure(result['reference'])} ({row.against})",
                    f"{figure(result['ratio'])}x",
                    f"{row.bound} {row.target:g}{'x' if row.of_ratio else ' ' + row.unit}",
                    "yes" if is_met(row, result) else "**no**",
                ]
            )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def main():
    names = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--json", action="store_true", help="print {name: {ours, reference, ratio}}"
    )
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="dense always runs")
    parser.add_argument("--entries", type=int, default=100_000, help="every size follows from it")
    parser.add_argument("--rounds", type=int, help="of each case")
    parser.add_argument("--chart", type=Path, default=raw.HERE.parent / "build" / "performance.svg")
    options = parser.parse_args()
    cases = dict.fromkeys([raw.dense, *(names[name] for name in options.only)])
    results = compare(cases, options.entries, options.rounds)
    draw(results, options.chart)
    if options.json:
        print(json.dumps(results, indent=1))
    else:
        for title, rows in SECTIONS.items():
            print(f"\n{title}\n\n{table(rows, results)}")
        print(f"\nThe chart is in {options.chart}")


if __name__ == "__main__":
    main()

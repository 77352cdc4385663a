"""The files that a disk might hold if the power went at some moment of a recording.

Only a sync makes anything sure. Each write since its file's last sync may be there, be lost, or be
torn into sectors of which any are there, whatever became of the writes around it. Each name since
the folder's last sync may stand for any file that it has stood for, or for none.
"""

import json
import os
import struct
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ...helpers import ROOT

SECTOR = 512
_HEADER = struct.Struct("=4Q")


class Record(NamedTuple):
    """One that `recorder.c` wrote."""

    kind: str
    inode: int
    offset: int
    data: bytes


class File:
    def __init__(self, synced=b""):
        self.synced, self.unsynced = bytearray(synced), []

    def sync(self, first=0):
        for record in self.unsynced[first:]:
            _do(self.synced, record)
        del self.unsynced[first:]

    def after_a_cut(self, draw):
        content, luck = bytearray(self.synced), draw.choice((0, 0.3, 0.7, 0.95, 1))
        for record in self.unsynced:
            if draw.random() < luck:
                is_torn = record.kind == "W" and luck < 1 and draw.random() < 0.3
                for part in _torn(record, draw) if is_torn else [record]:
                    _do(content, part)
        return content


def _do(content, record):
    content.extend(bytes(max(0, record.offset - len(content))))
    end = record.offset + len(record.data) if record.kind == "W" else len(content)
    content[record.offset : end] = record.data


def _torn(record, draw):
    start, end = record.offset, record.offset + len(record.data)
    for sector in range(start - start % SECTOR, end, SECTOR):
        if draw.random() < 0.5:
            at = max(sector, start)
            yield record._replace(offset=at, data=record.data[at - start : sector + SECTOR - start])


class Recording:
    """Runs a function of `work.py` on a home, in a process of its own."""

    def __init__(self, home, *arguments):
        self._home, folder = home, home.parent
        files = [path for path in home.iterdir() if path.is_file()]
        self._listings = [{path.name: path.stat().st_ino for path in files}]
        self._files = defaultdict(File, {p.stat().st_ino: File(p.read_bytes()) for p in files})
        source, library = Path(__file__).with_name("recorder.c"), folder / "recorder.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        settings = {"LD_PRELOAD": library, "RECORD": folder / "record", "RECORD_HOME": home}
        command = [sys.executable, "-m", f"{__package__}.work", home, *map(str, arguments)]
        subprocess.run(command, env=os.environ | settings, cwd=ROOT, check=True)
        self._records = list(_records_in(settings["RECORD"].read_bytes()))

    def cuts(self, draw, count):
        """Fill the home as each of so many cuts might leave it, and yield the marks so far."""
        # Half are just before a sync, when most is at risk.
        risky = [at for at, record in enumerate(self._records) if record.kind in "SOD"]
        moments = draw.choices(risky, k=count // 2)
        moments += draw.choices(range(len(self._records)), k=count - len(moments))
        marks = []
        for at, record in enumerate(self._records):
            for _ in range(moments.count(at)):
                self._fill_home(draw)
                yield marks
            if record.kind == "M":
                marks.append(json.loads(record.data))
            else:
                self._play(record)

    def _play(self, record):
        if record.kind == "L":
            lines = (line.split(" ", 1) for line in record.data.decode().splitlines())
            self._listings.append({name: int(inode) for inode, name in lines})
        elif record.kind == "D":
            del self._listings[:-1]
        elif record.kind in "SO":
            self._files[record.inode].sync(-1 if record.kind == "O" else 0)
        else:
            self._files[record.inode].unsynced.append(record)

    def _fill_home(self, draw):
        for path in self._home.iterdir():
            if path.is_file():
                path.unlink()
        for name in sorted({name for listing in self._listings for name in listing}):
            if inode := draw.choice(self._listings).get(name):
                (self._home / name).touch(0o600)
                (self._home / name).write_bytes(self._files[inode].after_a_cut(draw))


def _records_in(data):
    at = 0
    while at < len(data):
        kind, inode, offset, length = _HEADER.unpack_from(data, at)
        at += _HEADER.size + length
        yield Record(chr(kind), inode, offset, data[at - length : at])

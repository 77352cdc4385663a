"""How long a new process takes until its first append, beside the released commit."""

import compileall
import io
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from pathlib import Path

RELEASED = "6d53534"
ROOT = Path(__file__).resolve().parent.parent
PROGRAM = """
import sys
import trio
from kithmesh.api import {opening}

async def main():
    async with {opening}(sys.argv[1], listen="127.0.0.1:0") as node:
        await node.streams.append("todo", "added", {{"title": "Buy milk"}})
        print(sys.modules["kithmesh.api"].__file__, flush=True)

trio.run(main)
"""


def released():
    """A folder from which the released commit imports as `kithmesh`, or None with no history."""
    folder = ROOT / "build" / f"released-{RELEASED}"
    if not (ready := folder / "ready").exists():
        archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True)
        if archive.returncode:
            return None
        shutil.rmtree(folder, ignore_errors=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder / "kithmesh", filter="data")
        for command in ("setup.py -q build_ext --inplace", "-m compileall -q ."):
            subprocess.run([sys.executable, *command.split()], cwd=folder / "kithmesh", check=True)
        ready.touch()
    return folder


def until_first_append(opening, home, source=None):
    """In milliseconds. With a `source`, the code comes from that folder."""
    command = [sys.executable, "-P", "-c", PROGRAM.format(opening=opening), str(home)]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        imported = process.stdout.readline()
        taken = time.perf_counter() - began
    assert process.returncode == 0 and imported.startswith(str(source or ""))
    return 1000 * taken


def store_start(folder, entries):
    if (source := released()) is None:
        print(f"store_start is left out: git has no commit {RELEASED} here", file=sys.stderr)
        return {}
    # As an installation is, and as the released commit has been.
    for layer in ("api", "base", "crypto", "ext", "features", "store", "sync"):
        compileall.compile_dir(ROOT / layer, rx=re.compile("node_modules"), quiet=1)
    sides = ("open_store", folder / "ours"), ("open_node", folder / "released", source)
    # In turn. The first of each makes its home, and is not counted.
    _, *pairs = [
        [until_first_append(*side) for side in sides] for _ in range(2 + min(8, entries // 10_000))
    ]
    return {"store_start": tuple(map(statistics.median, zip(*pairs, strict=True)))}

"""The README's examples of the store print what it says."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from .helpers import ROOT

pytestmark = pytest.mark.slow

INTERPRETERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euo", "pipefail", "-c"]}


def blocks_under(heading):
    """The language and text of each code block in one section."""
    section = (ROOT / "README.md").read_text().split(f"\n### {heading}\n")[1].split("\n##")[0]
    return re.findall(r"```(\w+)\n(.*?)```", section, re.S)


def run(language, code, folder):
    """Returns what the code prints, and ends any node that it leaves running."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        [*INTERPRETERS[language], code],
        cwd=folder,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            printed, errors = process.communicate(timeout=100)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, errors
    assert "Traceback" not in errors and "Warning" not in errors
    return printed


@pytest.mark.skipif(not all(map(shutil.which, ("curl", "jq"))), reason="it needs curl and jq")
def test_the_store_replicates_works_offline_and_answers_over_http(tmp_path):
    for heading in ("Replicate logs", "Work offline", "Query projections over HTTP"):
        (language, code), (_, expected) = blocks_under(heading)
        assert run(language, code, tmp_path) == expected, heading


def test_the_benchmark_gives_every_figure_that_is_promised(tmp_path):
    ((language, command),) = blocks_under("Measure throughput")
    figures = json.loads(run(language, f"{command.strip()} --entries 2000 --json", tmp_path))
    rates = ["append_per_s", "scan_per_s", "verify_per_s", "first_sync_per_s"]
    for name in (*rates, "live_ms", "wire_overhead_bytes", "disk_bytes"):
        assert figures[name] > 0, name

"""A command imports only what it needs, so that it starts quickly."""

import re
import subprocess
import sys

import pytest

LATER_GROUPS = re.compile(r"kithmesh\.features\.(chat|knowledge|social|agents|home)\b")


def imported(output):
    return set(re.findall(r"^import '(\S+)'", output, re.MULTILINE))


@pytest.mark.slow
def test_a_store_and_its_commands_import_only_what_they_need(person, monkeypatch):
    monkeypatch.setenv("PYTHONVERBOSE", "1")
    alice = person("alice").up("--store")
    declaration = {"stream": "notes", "kind": "count", "key": "$author"}
    alice.call("PUT", "/projections/written", declaration)

    for command in ("stream append notes written {}", "query written", "status"):
        done = alice.run(*command.split())
        modules = imported(done.stderr)
        assert done.returncode == 0 and "kithmesh.api.client" in modules, command
        assert "kithmesh.store" not in modules, command

    modules = imported(alice.output.read_text())
    assert "kithmesh.store" in modules
    assert not [name for name in modules if LATER_GROUPS.match(name)]


def test_loading_the_commands_of_a_store_imports_no_more_than_they_need():
    script = """
from kithmesh.api.cli.app import load
for name in ("stream", "query", "projection", "status"):
    load(name)
"""
    command = [sys.executable, "-P", "-v", "-c", script]
    modules = imported(subprocess.run(command, capture_output=True, text=True, check=True).stderr)
    assert "kithmesh.api.cli.queries" in modules
    assert not modules & {"kithmesh.store", "trio"}
    assert not [name for name in modules if LATER_GROUPS.match(name)]

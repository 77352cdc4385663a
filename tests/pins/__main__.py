"""Adds what is new to the pin files: python -m tests.pins. It never drops or changes a fact."""

import sys
import tempfile
from pathlib import Path

import trio

from . import commands, openapi, python, stored


def present(scratch):
    yield openapi.PIN, openapi.facts(openapi.document(), openapi.PIN.read())
    yield commands.PIN, commands.facts()
    yield python.PIN, trio.run(python.facts, python.PIN.read(), scratch / "home")
    scenario = trio.run(stored.facts_of_scenario, scratch)
    in_source = stored.facts_of_source(stored.PIN.read())
    yield stored.PIN, scenario | stored.facts_of_declarations() | in_source


refusals = []
with tempfile.TemporaryDirectory() as directory:
    for pin, facts in present(Path(directory)):
        try:
            pin.extend(facts)
        except AssertionError as refusal:
            refusals.append(str(refusal))
sys.exit("\n\n".join(refusals) or None)

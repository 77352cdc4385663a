"""Importing leaves the garbage collector as the program had it."""

import subprocess
import sys

import pytest

SCRIPT = """
import gc, sys
exec(sys.argv[1])
enabled, frozen = gc.isenabled(), gc.get_freeze_count()
from kithmesh.api import Message
assert gc.isenabled() == enabled and bool(gc.get_freeze_count()) == bool(frozen)
"""


@pytest.mark.parametrize("first", ["pass", "gc.disable()", "gc.freeze()"])
def test_the_collector_stays_on_or_off_and_what_was_frozen_stays_so(first):
    subprocess.run([sys.executable, "-P", "-c", SCRIPT, first], check=True)

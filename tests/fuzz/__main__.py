"""Fuzzes one parser with atheris: python -m tests.fuzz TARGET CORPUS [libFuzzer's options]."""

import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["kithmesh"]):
    from kithmesh.base.errors import KithError

    from .targets import TARGETS

name, *options = sys.argv[1:]


def attempt(data):
    with suppress(KithError):
        TARGETS[name](data)


atheris.Setup([sys.argv[0], *options], attempt)
atheris.Fuzz()

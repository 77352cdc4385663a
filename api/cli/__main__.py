"""Runs `kith` as `python -m kithmesh.api.cli`."""

from . import main

main()

"""The `kith` command. Every command is a client of the node's HTTP API."""

from .app import main

__all__ = ["main"]

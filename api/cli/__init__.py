"""The `kith` command. Every command is a client of the node's HTTP API."""

import signal

__all__ = ["main"]


def main() -> None:
    # Until there is something to tidy up, Ctrl-C ends the process without a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from .app import run

    run()

"""The `kith` command. Every command is a client of the node's HTTP API."""

import gc
import signal

__all__ = ["main"]


def main() -> None:
    # Until there is something to tidy up, Ctrl-C ends the process without a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Importing makes many objects and no garbage, so collecting only delays the start and the end.
    gc.disable()
    from .app import run

    gc.freeze()
    # A batch is tens of thousands of objects, which frequent collections would keep visiting.
    gc.set_threshold(20_000)
    gc.enable()
    run()

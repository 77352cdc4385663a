"""The `kith` command. Every command is a client of the node's HTTP API."""

import gc
import signal
import sys
from types import ModuleType
from typing import cast

from ...base.lazy import loading

__all__ = ["main"]


def main() -> None:
    # Until there is something to tidy up, Ctrl-C ends the process without a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # httpx would import a command of its own, with click and pygments, which is a tenth of ours.
    sys.modules.setdefault("httpx._main", cast("ModuleType", None))
    with loading():
        from .app import run
    # A batch is tens of thousands of objects, which frequent collections would keep visiting.
    gc.set_threshold(20_000)
    try:
        run()
    finally:
        gc.freeze()  # or Python would go over every object on its way out

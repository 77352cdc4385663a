"""A program on a pseudo-terminal, with the end of what it has printed."""

import os
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from pathlib import Path

import trio

from ....base.signal import Signal
from ....base.tasks import background
from .values import Size

SCROLLBACK = 1 << 20
# So that a flood neither starves the node nor buries the browser.
_PAUSE_SECONDS = 0.001
_LAST_WORDS_SECONDS, _HANG_UP_SECONDS = 0.5, 2
# A session's leader gets the terminal that it opens for its controlling one, as Ctrl-C needs.
_OPENER = ("/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0')


def end(process: trio.Process) -> None:
    """Kill a process's whole session, since a shell gives each job a process group of its own."""
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    for each in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(pid := int(each.name)) == process.pid:
                os.kill(pid, signal.SIGKILL)


class Pty:
    """One program on a pseudo-terminal, which any number of browsers can follow."""

    def __init__(self) -> None:
        self.status: int | None = None
        self.scope, self._changed, self._writing = trio.CancelScope(), Signal(), trio.Lock()
        self._kept, self._total, self._is_over = bytearray(), 0, False
        self._master: trio.lowlevel.FdStream | None = None

    async def run(
        self,
        words: Sequence[str],
        folder: str,
        size: Size,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        """Run the program until it exits, or `scope` is cancelled."""
        master, slave = os.openpty()
        self._master = trio.lowlevel.FdStream(master)
        try:
            self.resize(size)
            process = await trio.lowlevel.open_process(
                [*_OPENER, os.ttyname(slave), *words],
                cwd=folder,
                env=os.environ
                | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PWD": folder},
                start_new_session=True,
                stdin=subprocess.DEVNULL,
            )
            task_status.started()
            try:
                with self.scope:
                    async with background() as nursery:
                        nursery.start_soon(self._read, self._master)
                        await process.wait()
                        await trio.sleep(_LAST_WORDS_SECONDS)
            finally:
                self._master.close()  # which hangs up
                with trio.move_on_after(_HANG_UP_SECONDS, shield=True):
                    await process.wait()
                end(process)
                with trio.CancelScope(shield=True):
                    self.status = await process.wait()
        finally:
            self._master.close()
            os.close(slave)
            self._is_over = True
            self._changed.fire()

    async def _read(self, master: trio.lowlevel.FdStream) -> None:
        with suppress(trio.BrokenResourceError):
            async for piece in master:
                self._kept += piece
                self._total += len(piece)
                del self._kept[:-SCROLLBACK]
                self._changed.fire()
                await trio.sleep(_PAUSE_SECONDS)

    async def follow(self) -> AsyncIterator[bytes]:
        """The scrollback, even if empty, and then new output. A slow reader skips what is lost."""
        seen = self._total
        yield bytes(self._kept)
        while seen < self._total or not self._is_over:
            if seen == self._total:
                await self._changed.wait()
                continue
            lacking, seen = self._total - seen, self._total
            yield bytes(self._kept[-lacking:])

    async def write(self, data: bytes) -> None:
        async with self._writing:
            with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
                if self._master:
                    await self._master.send_all(data)

    def resize(self, size: Size) -> None:
        import termios

        if self._master and self._master.fileno() >= 0:
            termios.tcsetwinsize(self._master.fileno(), (size.rows, size.columns))

"""A command as a tool: arguments as JSON on its stdin, and its stdout as the result."""

import json
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import trio

from ...base.errors import Invalid
from ...base.tasks import background
from ...ext import MAX_BODY, check_body
from ...features.agents.tasks import Task
from .worker import Outcome

# Which leaves room for the fields around it.
MAX_OUTPUT = MAX_BODY - 1024
_QUOTED = 2000
_KEPT_OF_STDERR = 4096
# For a process that it left behind, which may hold its stdout for good.
_LAST_WORDS_SECONDS = 0.5


def _value_in(text: str) -> Any:
    with suppress(ValueError, RecursionError, Invalid):
        check_body(value := json.loads(text))
        return value
    return text.removesuffix("\n")


def _kill(process: trio.Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()


class Command:
    """Runs a command for each call. `complain` gets the end of its stderr, which callers do not."""

    def __init__(
        self, words: Sequence[str], home: Path, complain: Callable[[Task, str], None]
    ) -> None:
        self._words, self._home, self._complain = words, home, complain

    def _environment(self, task: Task, folder: Path) -> Mapping[str, str]:
        ours = {"HOME": self._home, "TASK": task.id, "FROM": task.author, "FILES": folder}
        return os.environ | {f"KITH_{name}": str(value) for name, value in ours.items()}

    async def run(self, task: Task, folder: Path) -> Outcome:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment, out, err = self._environment(task, folder), bytearray(), bytearray()
        try:
            process = await trio.lowlevel.open_process(
                self._words, env=environment, start_new_session=True, **pipes
            )
        except OSError as error:
            self._complain(task, f"{self._words[0]}: {error.strerror}")
            return Outcome(error="the tool cannot be started")
        try:
            await _talk(
                process, json.dumps(task.args, ensure_ascii=False).encode() + b"\n", out, err
            )
        finally:
            _kill(process)
            with trio.CancelScope(shield=True):
                await process.wait()
                for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                    await pipe.aclose()
            if err:
                self._complain(task, err.decode(errors="replace"))
        if len(out) > MAX_OUTPUT:
            return Outcome(error=f"the tool printed more than {MAX_OUTPUT:,} bytes")
        text = out.decode("utf-8-sig", errors="replace")
        if code := process.returncode:
            how = f"exited with status {code}" if code > 0 else f"was killed by signal {-code}"
            return Outcome(
                error=": ".join(filter(None, (f"the tool {how}", text.strip()[:_QUOTED])))
            )
        return Outcome(_value_in(text))


async def _talk(process: trio.Process, given: bytes, out: bytearray, err: bytearray) -> None:
    """Until it has exited, or has printed too much."""
    stdin, read = cast("trio.abc.SendStream", process.stdin), trio.Event()

    async def feed() -> None:
        with suppress(trio.BrokenResourceError):
            await stdin.send_all(given)
        await stdin.aclose()

    async def read_out() -> None:
        async for piece in cast("trio.abc.ReceiveStream", process.stdout):
            out.extend(piece)
            if len(out) > MAX_OUTPUT:
                nursery.cancel_scope.cancel()
        read.set()

    async def read_err() -> None:
        async for piece in cast("trio.abc.ReceiveStream", process.stderr):
            err[:] = (err + piece)[-_KEPT_OF_STDERR:]

    async with background() as nursery:
        for task in (feed, read_out, read_err):
            nursery.start_soon(task)
        await process.wait()
        with trio.move_on_after(_LAST_WORDS_SECONDS):
            await read.wait()

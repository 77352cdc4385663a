"""Taking one tool's calls from a node, one at a time."""

import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import trio

from ...base.errors import Conflict, Invalid, TooLarge, Unavailable
from ...base.tasks import background
from ...features.agents.tasks import Task
from ...store.channels.attachments import MAX_ATTACHMENTS
from ..client import Client
from ..client.transport import AsyncTransport, segment


class Outcome(NamedTuple):
    """What one run of a tool gave."""

    value: Any = None
    error: str | None = None


# Does a call. Files that it leaves in the folder are attached to the result.
Run = Callable[[Task, Path], Awaitable[Outcome]]


def _report(client: Client, task: Task, outcome: Outcome, folder: Path) -> None:
    with suppress(Conflict):  # it was canceled just now
        try:
            # A link could lead to any file of the owner's.
            paths = sorted(p for p in folder.iterdir() if p.is_file() and not p.is_symlink())
            if any(path.is_dir() for path in folder.iterdir()):
                raise Invalid("it left a folder, and only files can be attached")
            if len(paths) > MAX_ATTACHMENTS:
                raise TooLarge(f"a result has at most {MAX_ATTACHMENTS} files")
            files = [client.files.add(path) for path in paths]
            client.tasks.finish(task.id, outcome.value, error=outcome.error, attachments=files)
        except (Invalid, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            client.tasks.finish(task.id, error=f"the tool's result cannot be sent: {why}")


async def work(client: Client, tool: str, run: Run, tell: Callable[[Task], None]) -> None:
    """Until the node stops. `tell` is given each call when it has ended."""
    while True:
        tell(await _one_call(client, tool, run))


async def _one_call(client: Client, tool: str, run: Run) -> Task:
    seen: list[Task] = []

    async def do(task: Task) -> None:
        with tempfile.TemporaryDirectory(prefix="kith-call-", ignore_cleanup_errors=True) as folder:
            outcome = await run(task, Path(folder))
            await trio.to_thread.run_sync(_report, client, task, outcome, Path(folder))

    def take(data: str) -> None:
        if not seen:
            nursery.start_soon(do, Task.model_validate_json(data))
        seen[:] = [Task.model_validate_json(data)]

    # The stream ends when the call does, however that comes about, and stops what is running.
    async with background() as nursery:
        await AsyncTransport(client.api, client.token).follow(
            "POST", f"/tools/{segment(tool)}/calls", take
        )
    if not seen or not seen[0].is_over:
        raise Unavailable("the node stopped")
    return seen[0]

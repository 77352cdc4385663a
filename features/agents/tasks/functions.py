"""Python functions as tools."""

import inspect
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from ....base.errors import Conflict, Invalid, KithError
from ....base.tasks import background
from ....store.log import Damaged
from ...contract import Service, Setup, background_task, check_identifier, first_mistake, on_start
from ...core.delivery import current_task
from ...core.files import File, Files
from .arguments import ArgumentChecks
from .budget import TOO_SLOW, OverBudget, within_budget
from .dispatcher import TaskDispatcher
from .reviewer import TaskReviewer
from .signatures import Signature
from .tasks import Tasks
from .tools import Tools
from .values import RUN_SECONDS, Offer, Task, ToolError

# Of one function at once.
JOBS = 4

logger = logging.getLogger("kithmesh.tasks")


class Call:
    """What an async tool gets in a parameter of this type."""

    def __init__(self, task: Task, tasks: Tasks, files: Files, node: Any) -> None:
        self.task, self.node, self.files = task, node, list[File]()
        self._tasks, self._files = tasks, files

    async def progress(self, text: str, fraction: float | None = None) -> None:
        await self._tasks.progress(self.task.id, text, fraction)

    async def ask(self, question: Any) -> Any:
        """Returns the caller's answer."""
        task = await self._tasks.ask(self.task.id, question)
        while task.state == "input-required":
            task = await self._tasks.get(task.id, wait=float("inf"), version=task.version)
        if task.is_over:
            raise Conflict(f"the task is {task.state}")
        return task.answer

    async def attach(self, source: str | os.PathLike[str] | bytes, name: str | None = None) -> None:
        """Add a file to the result."""
        self.files.append(await self._files.add(source, name=name))


@dataclass(frozen=True, eq=False)
class Tool:
    """A function that `tool` has made a tool. It can still be called as a function."""

    name: str
    offer: Offer
    signature: Signature

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.signature.function(*args, **kwargs)


def tool(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    to: Sequence[str] | None = None,
    ask: bool = False,
    timeout: float = RUN_SECONDS,
) -> Any:
    """Makes a function a tool. Its parameters give the schema, and its docstring describes it.

    All who may call it can read that docstring, its parameters' defaults, and their types' docs.
    """
    if function is None:
        return partial(tool, name=name, to=to, ask=ask, timeout=timeout)
    if not callable(function) or isinstance(to, str):
        raise Invalid('write @tool, or @tool(name="...", to=["bob"])')
    name = check_identifier(name or function.__name__, "a tool")
    signature = Signature(function, Call)
    if signature.context and not inspect.iscoroutinefunction(function):
        raise Invalid(f"the tool {name!r} takes a Call, so write it with `async def`")
    about = {"description": signature.description, "parameters": signature.schema}
    try:
        offer = Offer.model_validate({**about, "to": to, "ask": ask, "timeout": timeout})
    except ValidationError as error:
        raise Invalid(f"the tool {name!r} cannot be offered: {first_mistake(error)}") from None
    return Tool(name, offer, signature)


@dataclass(eq=False)
class Functions(Service):
    """Offers the tools that the node was opened with, and runs their calls."""

    _setup: Setup
    _tools: Tools
    _tasks: Tasks
    _files: Files
    _checks: ArgumentChecks
    _reviewer: TaskReviewer
    _dispatcher: TaskDispatcher

    def __post_init__(self) -> None:
        self._loaded: Sequence[Tool] = self._setup.tools
        # So that calls which hang for good cannot use up the node's own threads.
        self._threads = {each.name: trio.CapacityLimiter(16 * JOBS) for each in self._loaded}
        if len(self._threads) < len(self._loaded):
            raise Invalid("two tools have one name: rename one")

    @property
    def idle(self) -> bool:
        """Whether none is running, or having its arguments checked, on a thread."""
        is_running = any(each.statistics().borrowed_tokens for each in self._threads.values())
        return self._checks.idle and not is_running

    @on_start()
    async def _offer(self) -> None:
        with suppress(Damaged):  # the node must run, to be healed
            for each in self._loaded:
                if not self._tools.is_standing_by(each.name):
                    await self._tools.offer(each.name, each.offer)
            self._reviewer.open()

    @background_task()
    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            for each in self._loaded:
                for _ in range(JOBS):
                    nursery.start_soon(self._work, each)

    async def _work(self, each: Tool) -> None:
        while True:
            await self._dispatcher.until_offered(each.name)
            # The call may be ended from outside, and then has its result already.
            with suppress(KithError):
                async with self._dispatcher.take(each.name) as task, background() as nursery:
                    nursery.start_soon(self._do, each, task)
                    while not task.is_over:
                        task = await self._tasks.get(task.id, wait=3600, version=task.version)

    async def _do(self, each: Tool, task: Task) -> None:
        call = Call(task, self._tasks, self._files, self._setup.node)
        current_task.set(task.id)
        try:
            value = to_jsonable_python(await self._call(each, call))
            try:
                await self._tasks.finish(task.id, value, attachments=call.files)
            except Invalid as error:
                raise ToolError(f"the tool failed: its result cannot be sent: {error}") from None
        except ToolError as error:
            await self._tasks.finish(task.id, error=str(error))
        except (Exception, SystemExit) as error:
            if not self._tasks.now(task.id).is_over:
                logger.warning("%s failed on call %s", each.name, task.id[:8], exc_info=error)
                await self._tasks.finish(task.id, error=f"the tool failed: {type(error).__name__}")

    async def _call(self, each: Tool, call: Call) -> Any:
        threads, bind = self._threads[each.name], partial(each.signature.bind, call.task.args, call)
        try:
            bound = await within_budget(bind, call.task.args, threads)
        except Invalid as error:
            raise ToolError(str(error)) from None
        except OverBudget:
            raise ToolError(f"the arguments are wrong at {TOO_SLOW}") from None
        if inspect.iscoroutinefunction(each.signature.function):
            return await bound()
        return await trio.to_thread.run_sync(bound, abandon_on_cancel=True, limiter=threads)

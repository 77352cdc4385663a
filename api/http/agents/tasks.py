"""Tools, calls of them, and tasks."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from ....base.errors import KithError
from ....features.agents.tasks import WAIT_SECONDS, Invocation, Offer, OfferedTool, Task
from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.core.files import Attached, File
from ...problems import Problem
from ..access import OwnerOnAnyClient, OwnerOrAgent
from ..common import After, Key, Limit, Wait
from ..waiting import Emit, Live

router = APIRouter(tags=["tasks"])


class _Request(Given):
    to: str = Field(description="A peer, or for a task PEER/AGENT")
    args: Any = None
    expires_in: int | None = Field(default=None, description="Seconds within which it may begin")
    parent: str | None = Field(default=None, description="The task that this is part of")
    idempotency_key: str | None = None
    attachments: list[str | File | Attached] = Field(default=[])


class NewInvocation(_Request):
    tool: str
    timeout: float = Field(default=WAIT_SECONDS, ge=0, le=3600, description="Seconds to wait")


class NewTask(_Request):
    title: str
    description: str = ""
    context: str | None = None


class Progress(Given):
    text: str
    fraction: float | None = None


class Said(Given):
    value: Any


class Result(Given):
    value: Any = None
    error: str | None = None
    attachments: list[str | File | Attached] = Field(default=[])


@router.post("/invocations")
async def invoke(caller: OwnerOrAgent, new: NewInvocation, key: Key = None) -> Invocation:
    """Call a peer's tool. `timeout` ends only the wait: the call stands until it expires."""
    fields: dict[str, Any] = dict(new) | {"idempotency_key": new.idempotency_key or key}
    return await caller.tasks.invoke(**fields)


@router.post("/tasks")
async def start_task(caller: OwnerOrAgent, new: NewTask, key: Key = None) -> Task:
    """Give a task to a peer or their agent. This works offline."""
    fields: dict[str, Any] = dict(new) | {"idempotency_key": new.idempotency_key or key}
    return await caller.tasks.start(**fields)


@router.get("/tasks")
async def list_tasks(
    caller: OwnerOrAgent, open: bool = False, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Task]:
    """Tasks and calls, given and received, newest first."""
    return caller.tasks.list(open=open, after=after, limit=limit)


@router.get("/tasks/{task}")
async def get_task(
    caller: OwnerOrAgent,
    task: str,
    wait: Wait = 0,
    version: Annotated[str | None, Query(description="Wait for any other than this")] = None,
) -> Task:
    """`wait` waits for it to end or to ask a question."""
    return await caller.tasks.get(task, wait=wait, version=version)


@router.post("/tasks/{task}/progress")
async def report_progress(caller: OwnerOrAgent, task: str, said: Progress) -> Task:
    """Tell its asker how a task that was received is going."""
    return await caller.tasks.progress(task, said.text, said.fraction)


@router.post("/tasks/{task}/question")
async def ask(caller: OwnerOrAgent, task: str, said: Said) -> Task:
    """Ask its asker something. The task is `input-required` until they answer."""
    return await caller.tasks.ask(task, said.value)


@router.post("/tasks/{task}/answer")
async def answer(caller: OwnerOrAgent, task: str, said: Said) -> Task:
    """Answer the question of a task that was given."""
    return await caller.tasks.answer(task, said.value)


@router.post("/tasks/{task}/result")
async def finish(caller: OwnerOrAgent, task: str, result: Result) -> Task:
    """Complete a task that was received; or with an `error`, fail it."""
    return await caller.tasks.finish(task, **dict(result))


@router.post("/tasks/{task}/cancel")
async def cancel(caller: OwnerOrAgent, task: str) -> Task:
    """From either side."""
    return await caller.tasks.cancel(task)


@router.get("/tools")
async def list_tools(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[OfferedTool]:
    """What all of the owner's devices offer."""
    return node.tools.list(after=after, limit=limit)


@router.put("/tools/{tool}")
async def offer(node: OwnerOnAnyClient, tool: str, offer: Offer) -> OfferedTool:
    """Offer a tool from this device. Its calls wait until something takes them."""
    return await node.tools.offer(tool, offer)


@router.delete("/tools/{tool}")
async def withdraw(node: OwnerOnAnyClient, tool: str) -> OfferedTool:
    """Offer it no more."""
    return await node.tools.withdraw(tool)


@router.post("/tools/{tool}/calls", response_class=Live)
async def take_call(node: OwnerOnAnyClient, tool: str) -> Live:
    """Wait for one call, and follow it as `task` events until it ends.

    If the connection closes before the call has a result, it was interrupted.
    """
    node.tools.get(tool)

    async def produce(emit: Emit) -> None:
        try:
            async with node.desk.take(tool) as task:
                await emit(task.model_dump(mode="json"), "task")
                while not task.is_over:
                    task = await node.tasks.get(task.id, wait=float("inf"), version=task.version)
                    await emit(task.model_dump(mode="json"), "task")
        except KithError as error:
            await emit(Problem.of(error).model_dump(), "problem")

    return Live(produce)

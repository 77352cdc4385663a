"""Streaming the calls of a tool to the program that serves it."""

from fastapi import APIRouter

from ....base.errors import KithError
from ....features.agents.tasks import TaskDispatcher, Tools
from ...problems import Problem
from ..access import OwnerOnAnyClient
from ..waiting import Emit, Live

router = APIRouter(tags=["tasks"])


@router.post("/tools/{tool}/calls", response_class=Live)
async def take_call(node: OwnerOnAnyClient, tool: str) -> Live:
    """Wait for one call, and follow it as `task` events until it ends.

    If the connection closes before the call has a result, it was interrupted.
    """
    node.services[Tools].get(tool)

    async def produce(emit: Emit) -> None:
        try:
            async with node.services[TaskDispatcher].take(tool) as task:
                await emit(task.model_dump(mode="json"), "task")
                while not task.is_over:
                    task = await node.tasks.get(task.id, wait=float("inf"), version=task.version)
                    await emit(task.model_dump(mode="json"), "task")
        except KithError as error:
            await emit(Problem.of(error).model_dump(), "problem")

    return Live(produce)

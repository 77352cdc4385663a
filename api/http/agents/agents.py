"""The mesh as tools for an agent, which MCP passes on."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request

from ....features.agents.agents import MeshTool, toolbox
from ....features.contract.pages import Page
from ..access import AnAgent
from ..waiting import while_connected

router = APIRouter(tags=["agents"])


@router.get("/toolbox")
async def list_mesh_tools(_: AnAgent) -> Page[MeshTool]:
    """The tools that MCP offers. For agents' tokens only."""
    return Page(items=toolbox.listing(), next=None)


@router.post("/toolbox/{tool}")
async def use_mesh_tool(
    agent: AnAgent, request: Request, tool: str, arguments: Annotated[dict[str, Any], Body()]
) -> dict[str, Any]:
    """Use one of the tools that MCP offers."""
    return await while_connected(request.receive, partial(toolbox.use, agent, tool, arguments))

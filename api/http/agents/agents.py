"""Agents, their engines, and the tools that they are given."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from pydantic import Field

from ....features.agents.agents import (
    AgentInfo,
    AgentToken,
    Engines,
    MeshTool,
    Mode,
    NewModel,
    Terms,
    toolbox,
)
from ....features.contract import DEFAULT_LIMIT, Given, Page
from ..access import AnAgent, OwnerOnAnyClient, OwnerOnThisMachine
from ..common import After, Limit
from ..waiting import while_connected

router = APIRouter(tags=["agents"])


class NewAgent(Terms):
    name: str


class Chosen(NewAgent):
    port: int | None = Field(default=None, description="Of the bridge")


class NewMode(Given):
    mode: Mode


class Pausing(Given):
    paused: bool


@router.post("/agents")
async def add_agent(node: OwnerOnAnyClient, new: NewAgent) -> AgentToken:
    """Make an agent on this device, with a token. Contacts can read its name and description."""
    return await node.agents.add(**dict(new))


@router.get("/agents")
async def list_agents(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[AgentInfo]:
    """Those of all of the owner's devices, by name."""
    return node.agents.list(after=after, limit=limit)


@router.get("/agents/{agent}")
async def get_agent(node: OwnerOnAnyClient, agent: str) -> AgentInfo:
    """Its scope, whom it has heard from, and how its mail stands."""
    return node.agents.get(agent)


@router.patch("/agents/{agent}")
async def change_agent(node: OwnerOnAnyClient, agent: str, terms: Terms) -> AgentInfo:
    """It keeps its token."""
    return await node.agents.update(agent, **dict(terms))


@router.delete("/agents/{agent}")
async def revoke_agent(node: OwnerOnAnyClient, agent: str) -> AgentInfo:
    """End its token for good."""
    return await node.agents.revoke(agent)


@router.get("/agents/{agent}/token")
async def get_token(node: OwnerOnAnyClient, agent: str) -> AgentToken:
    """For an agent behind the bridge, this is the secret."""
    return node.agents.token(agent)


@router.get("/engines")
async def get_engines(node: OwnerOnAnyClient) -> Engines:
    """Which agents this node wakes, and with what model."""
    return node.engines.get()


@router.put("/engines/mode")
async def set_mode(node: OwnerOnAnyClient, new: NewMode) -> Engines:
    """Switch the built-in agent, and the one behind the bridge, on or off."""
    return await node.engines.set_mode(new.mode)


@router.put("/engines/model")
async def set_model(node: OwnerOnThisMachine, model: NewModel) -> Engines:
    """Give the built-in agent a model, and switch it on."""
    return await node.engines.set_model(model)


@router.put("/engines/external")
async def use(node: OwnerOnThisMachine, chosen: Chosen) -> Engines:
    """Put a preset, or an agent with a `url`, behind the bridge."""
    return await node.engines.use(**dict(chosen))


@router.put("/engines/paused")
async def pause_agents(node: OwnerOnAnyClient, new: Pausing) -> Engines:
    """Stop or resume every agent and tool, on all of the owner's devices."""
    return await node.engines.pause(new.paused)


@router.get("/toolbox")
async def list_mesh_tools(_: AnAgent) -> Page[MeshTool]:
    """The tools that MCP offers. For agents' tokens only."""
    return Page(items=toolbox.listing(), next=None)


@router.post("/toolbox/{tool}")
async def use_mesh_tool(
    agent: AnAgent, request: Request, tool: str, arguments: Annotated[dict[str, Any], Body()]
) -> dict[str, Any]:
    """Use one."""
    return await while_connected(request.receive, partial(toolbox.use, agent, tool, arguments))

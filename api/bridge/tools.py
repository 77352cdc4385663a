"""The mesh tools under the names that the bridge's agents know, and the rest under their own."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field

from ...base.errors import NotFound
from ...features.agents.agents import AgentView, toolbox
from ...features.agents.tasks import Signature

_ASKING = ("share_file", "add_contact", "run_job")


async def _search(
    mesh: AgentView, query: str, limit: Annotated[int, Field(ge=1, le=100)] = 8
) -> Any:
    """Search the notes that you may read in your owner's vault."""
    return await toolbox.search_knowledge(mesh, query, limit=limit)


async def _find_contact(mesh: AgentView, query: str) -> Any:
    """Contacts whose name, address or offers hold every word."""
    return await toolbox.find_contacts(mesh, query)


async def _list_contacts(mesh: AgentView) -> Any:
    """The contacts in your scope."""
    return await toolbox.find_contacts(mesh)


async def _profile(mesh: AgentView) -> Any:
    """Your name, your owner and your scope."""
    return await toolbox.whoami(mesh)


async def _send(mesh: AgentView, to: str, text: str) -> Any:
    """Send text to a contact."""
    return {"messageId": (await mesh.say(to, text)).id}


async def _chat(mesh: AgentView, targetOwnerId: str, text: str) -> Any:
    """Send text to a contact."""
    return await _send(mesh, targetOwnerId, text)


async def _query(mesh: AgentView, targetOwnerId: str, query: str) -> Any:
    """Search the notes that a contact lets your owner read. `*` asks all contacts."""
    return await toolbox.search_knowledge(mesh, query, targetOwnerId)


@cache
def _signatures() -> dict[str, Signature]:
    named = {
        "mesh.findKnowledge": _search,
        "mesh.findContact": _find_contact,
        "mesh.sendMessage": _send,
        "mesh.listContacts": _list_contacts,
        "mesh.getProfile": _profile,
        "vault.search": _search,
        "chat.send": _chat,
        "knowledge.query": _query,
    }
    # Its mail is posted to it.
    rest = {name: each for name, each in toolbox.signatures().items() if name != toolbox.WAIT}
    return {name: Signature(function, AgentView) for name, function in named.items()} | rest


def listing() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": each.description,
            "paramSchema": each.schema,
            "parameters": each.schema,
            "requiresApproval": name in _ASKING,
        }
        for name, each in _signatures().items()
    ]


async def use(mesh: AgentView, name: str, params: dict[str, Any]) -> Any:
    if name not in _signatures():
        raise NotFound(f"no tool is called {name[:70]!r}")
    # Its clients send fields of their own along.
    known = _signatures()[name].schema["properties"]
    return await _signatures()[name].bind({k: v for k, v in params.items() if k in known}, mesh)()

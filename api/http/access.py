"""Who may call a route. It says so by what it takes, and one that says nothing is closed to all."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from fastapi import Depends
from fastapi.dependencies.models import Dependant
from starlette.requests import HTTPConnection

from ...base.errors import Forbidden
from ...features.contract import AGENT, HOST, MEMBER, OWNER, PHONE, Callers, Visitor
from ..node import Node

if TYPE_CHECKING:
    from ...features.agents.agents import AgentView
else:
    AgentView = Any  # a node that is only a store does not import it

NODE, WHO = "kithmesh.node", "kithmesh.who"  # in a request's scope
_REFUSALS = {
    AGENT: "that is for the owner: an agent's token cannot use it",
    MEMBER: "that is for the owner: a member of the family cannot use it",
}
# By the dependency that declares them.
_ADMITTED: dict[object, Callers] = {}


class Who(NamedTuple):
    """The sender of a request."""

    role: Callers
    agent: AgentView | None = None
    visitor: Visitor | None = None


@cache
def _target(callers: Callers) -> Any:
    async def target(connection: HTTPConnection) -> Any:
        agent = connection.scope[WHO].agent
        return connection.scope[NODE] if agent is None else agent

    _ADMITTED[target] = callers
    return Depends(target)


def open_to(callers: Callers) -> Any:
    """The annotation that admits these callers, and gives the node, or an agent its view of it."""
    return Annotated[Any, _target(callers)]


def _declared(dependant: Dependant) -> Iterator[Callers]:
    for each in dependant.dependencies:
        yield from [_ADMITTED[each.call]] if each.call in _ADMITTED else _declared(each)


def callers_of(route: Any) -> Callers:
    """Those whom every one of its dependencies admits."""
    callers, *others = [*_declared(route.dependant)] or [Callers(0)]
    for each in others:
        callers &= each
    return callers


def names_of(callers: Callers) -> frozenset[str]:
    """As the API shows them, such as `host`."""
    return frozenset(str(each.name).lower() for each in callers)


def admit(role: Callers, callers: Callers) -> None:
    """Refuses a sender who is not among a route's callers."""
    if role in callers:
        return
    if not callers:
        raise Forbidden("that route is open to nobody")
    if role in _REFUSALS:
        raise Forbidden(_REFUSALS[role])
    if HOST in callers:
        raise Forbidden("that can be done only on the node's own machine")
    if AGENT in callers:
        raise Forbidden("that is for agents: use a token from `kith agent add`")
    raise Forbidden("that is for a paired phone")


Anyone = Annotated[Node, _target(~Callers(0))]
AnyoneKnown = Annotated[object, _target(OWNER | MEMBER | AGENT)]
OwnerOnThisMachine = Annotated[Node, _target(HOST)]
OwnerOnAnyClient = Annotated[Node, _target(OWNER)]
OwnerOrAgent = Annotated[Node | AgentView, _target(OWNER | AGENT)]
AnAgent = Annotated[AgentView, _target(AGENT)]
OwnerOrMember = Annotated[Node, _target(OWNER | MEMBER)]
OnAPhone = Annotated[Node, _target(PHONE | MEMBER)]
# A member has only phones. One of the owner's that was stolen must not leave another behind.
Pairer = Annotated[Node, _target(HOST | MEMBER)]

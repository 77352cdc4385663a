"""TRANSITIONAL: what the household's handwritten routes take."""

from typing import Annotated, Any, NamedTuple

from fastapi import Depends
from starlette.requests import HTTPConnection

from ..access import WHO, OnAPhone, OwnerOrMember
from ..access import Pairer as _Pairer


class Household(NamedTuple):
    me: Any
    family: Any
    threads: Any
    phones: Any
    push: Any
    link: Any


async def _household(node: OwnerOrMember, connection: HTTPConnection) -> Household:
    me = connection.scope[WHO].visitor
    return Household(me, node.family, node.threads, node.phones, node.push, node.remote.link)


async def _paired(node: OnAPhone, connection: HTTPConnection) -> Household:
    return await _household(node, connection)


async def _pairer(node: _Pairer, connection: HTTPConnection) -> Household:
    return await _household(node, connection)


AtHome = Annotated[Household, Depends(_household)]
Paired = Annotated[Household, Depends(_paired)]
Pairer = Annotated[Household, Depends(_pairer)]

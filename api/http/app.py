"""The application: the guards in front of a node's routes, and the pages beside them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import chain
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from ...features import ALL_GROUPS
from ..catalogue import features_in
from ..node import Node
from . import browsers, pages
from .access import NODE, names_of
from .derived import routes_of
from .errors import Explain
from .guards import Identify
from .limits import LimitBody
from .routing import PREFIX, Route, Routes, routes_in


@cache
def _routes_in(group: str) -> list[Route]:
    """Those derived from the group's operations, and the handwritten ones in its folder."""
    names = sorted(each.name for each in iter_modules([Path(__file__).with_name(group)]))
    modules = (import_module(f".{group}.{name}", __package__) for name in names)
    routers = [each.router for each in modules if hasattr(each, "router")]
    return [*chain(*map(routes_of, features_in(group)), *map(routes_in, routers))]


def _routes(groups: Sequence[str]) -> list[Route]:
    return [*routes_in(browsers.router), *(each for group in groups for each in _routes_in(group))]


def declared(
    groups: Sequence[str] = ALL_GROUPS,
) -> Iterator[tuple[str, Iterable[str], frozenset[str]]]:
    """Each route's path, its methods, of which a WebSocket has none, and who may call it."""
    for each in _routes(groups):
        yield PREFIX + each.declaration.path_format, each.methods, names_of(each.callers)


def describe() -> dict[str, Any]:
    """The OpenAPI document of a whole node."""
    from .document import document_of

    return document_of(_routes(ALL_GROUPS))


def create_app(node: Node, token: str) -> ASGIApp:
    routes = _routes(node.groups)
    api = Identify(LimitBody(Routes(routes)), node, token)
    others = pages.Pages(routes, has_web_app=node.groups == ALL_GROUPS)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        scope[NODE] = node
        await (api if scope["path"].startswith(PREFIX) else others)(scope, receive, send)

    return Explain(serve)

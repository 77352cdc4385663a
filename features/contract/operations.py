"""Operations: the methods that users call, in Python and over HTTP.

Each is declared once, on the method. Its route, its `Client` method, its TypeScript types and its
row in the manual all come from that declaration and from the method's signature and docstring.
"""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from .callers import Callers

F = TypeVar("F", bound=Callable[..., Any])

_CLOSED = Callers(0)


def check_called(*arguments: object) -> None:
    """A decorator that lacks its parentheses is given the method, and would do nothing."""
    for each in arguments:
        if inspect.isfunction(each) and "." in each.__qualname__ and each.__name__ != "<lambda>":
            raise TypeError(f"the decorator of {each.__qualname__} needs its parentheses")


@dataclass(frozen=True)
class operation:
    """Puts a service's method on its part of `Node`.

    With a `route`, such as "POST /jobs/{job}/cancel", it is also served under /v1 to the callers in
    `access`, and is a method of `Client`. Each `{name}` in the path is the parameter of that name,
    or else the first one that is left. The others are the query of a GET or a DELETE, and otherwise
    the fields of a JSON body. A lone one that is a pydantic model is that body. A returned list is
    sent as a page. For an agent, the method of the same name on its `AgentView` is called instead.

    `undo` is the id and the description of a DELETE beside a PUT. The last parameter then chooses
    between the two: true or a body for the PUT, and false or None for the DELETE.

    With no `route`, as for a method that streams, the route and the `Client` method are
    handwritten. With `own_route`, only the route is.

    `id`, `tag` and `body` name the route, its section and its request in the OpenAPI document, and
    have defaults. `body` may be a model instead, whose fields are passed as keyword arguments.
    `media` is the media type of a result that is text or bytes. `wrapped` is a model of one field,
    in which a plain result, such as a number, travels as JSON.
    """

    route: str | None = None
    access: Callers = _CLOSED
    _: KW_ONLY
    id: str | None = None
    body: str | type[BaseModel] | None = None
    tag: str | None = None
    media: str | None = None
    wrapped: type[BaseModel] | None = None
    undo: tuple[str, str] | None = None
    own_route: bool = False

    def __post_init__(self) -> None:
        check_called(self.route)

    def __call__(self, function: F) -> F:
        vars(function)["operation"] = self
        return function


@dataclass(frozen=True, kw_only=True)
class Operation(operation):
    """A declaration, with the method that it is on and that method's part."""

    function: Callable[..., Any]
    part: str

    @property
    def name(self) -> str:
        return self.function.__name__


def members_of(kind: type) -> dict[str, Any]:
    """What a class and its bases define, in the order in which it is written."""
    return {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items()}


@cache
def operations_of(service: Any) -> list[Operation]:
    """Those of a service class and its bases."""
    found = [
        Operation(**vars(declared), function=each, part=service.part)
        for each in members_of(service).values()
        if isinstance(declared := getattr(each, "operation", None), operation)
    ]
    if found and not service.part:
        raise TypeError(f'{service.__name__} has operations, so give it `part = "NAME"`')
    return found

"""What the routes share."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import ConfigDict

from ...features.pages import MAX_LIMIT, Value
from ..node import Node


async def _node(request: Request) -> Node:
    return request.app.state.node


TheNode = Annotated[Node, Depends(_node)]
After = Annotated[str | None, Query(description="The `next` of the page before")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]


class Body(Value):
    """A request. A misspelt field is an error, and is not passed over."""

    model_config = ConfigDict(extra="forbid")

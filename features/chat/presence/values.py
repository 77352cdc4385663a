"""What the presence feature takes and gives."""

from datetime import datetime
from typing import Any

from pydantic import Field

from ...contract import Value

MAX_STATUS = 200


class Availability(Value):
    status: str = Field(min_length=1, max_length=MAX_STATUS)
    capabilities: list[Any] = Field(default_factory=list[Any], max_length=512)


class Present(Value):
    address: str
    alias: str | None
    online: bool
    status: str | None
    capabilities: list[Any]
    since: datetime | None


class Capability(Value):
    kind: str = Field(default="other", description="`tool`, `agent`, or a peer's own word")
    name: str
    description: str = ""
    parameters: dict[str, Any] | None = Field(default=None, description="A JSON Schema")
    device: str | None = None


class Discovered(Capability):
    peer: str
    alias: str | None
    online: bool

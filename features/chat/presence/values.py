"""What the presence feature takes and gives."""

from datetime import datetime
from typing import Any

from pydantic import Field

from ...contract import Value

MAX_STATUS = 200


class Availability(Value):
    """An owner's status, and the capabilities that they list."""

    status: str = Field(min_length=1, max_length=MAX_STATUS)
    capabilities: list[Any] = Field(default_factory=list[Any], max_length=512)


class Present(Value):
    """Whether a direct contact is connected, and what they last said of their status."""

    address: str
    alias: str | None
    online: bool
    status: str | None
    capabilities: list[Any]
    since: datetime | None


class Capability(Value):
    """Something that an owner offers to a contact."""

    kind: str = Field(default="other", description="`tool`, `agent`, or a peer's own word")
    name: str
    description: str = ""
    parameters: dict[str, Any] | None = Field(default=None, description="A JSON Schema")
    device: str | None = None


class Discovered(Capability):
    """A capability, and the contact who offers it."""

    peer: str
    alias: str | None
    online: bool

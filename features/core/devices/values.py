"""What the devices feature gives."""

from pydantic import Field

from ...contract import Value

# Whoever has the link becomes you, so it is good only briefly.
LINK_SECONDS = 15 * 60


class DeviceInfo(Value):
    """One of the owner's devices, as this one sees it."""

    device: str
    name: str | None
    this: bool
    connected: bool
    owner_key: bool = Field(description="Whether it is known to have had the owner key")
    revoked: bool
    retired: bool = Field(description="Whether this home, or a copy of its own, gave up the key")
    void: int = Field(description="Entries held here that it wrote past its revocation")
    void_writing: int = Field(default=0, description="The messages, events and edits among those")

"""What the mailboxes feature gives."""

from typing import Literal

from pydantic import Field

from ...contract import Value

DEFAULT_QUOTA = 1 << 30


class Mailbox(Value):
    """A mailbox that this node keeps in touch with."""

    id: str
    endpoints: list[str]
    own: bool = Field(description="Adopted by this owner, and not only named by a contact")
    owners: list[str] = Field(description="The others who get their mail there")
    state: Literal["pending", "refused", "offline", "syncing", "synced"]
    used: int | None = Field(description="Bytes, when the connection began. Only for one's own")
    quota: int | None
    error: str | None


class Tenant(Value):
    """An owner whom this node's mailbox has admitted."""

    address: str
    used: int
    quota: int
    connected: bool

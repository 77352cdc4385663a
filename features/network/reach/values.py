"""What the reach feature gives."""

from datetime import datetime
from typing import Literal

from ...contract import Value
from ...core.contacts import Contact

NetworkMode = Literal["direct", "lan", "internet"]


class Reaching(Value):
    """The network mode, its servers, and which parts of it work."""

    mode: NetworkMode
    relays: list[str]
    bootstrap: list[str]
    # How each part that the mode uses stands: `lan`, `relay` and `dht`.
    working: dict[str, str]
    failing: dict[str, str]


class Pairing(Value):
    """A short code, and what has come of it."""

    code: str
    expires_at: datetime
    state: Literal["waiting", "paired", "wrong", "expired", "failed"]
    contact: Contact | None = None
    error: str | None = None


class FleetStatus(Value):
    """The fleet that this device is in, if any, and the contacts that a token has made."""

    id: str | None  # a few characters, by which members can compare their tokens
    members: list[str]
    token: str | None = None  # only when it is made

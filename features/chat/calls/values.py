"""What calls take and give."""

from typing import Annotated, Literal

from pydantic import Field

from ...contract import Given, Value

Outcome = Literal["answered", "missed", "rejected", "busy", "elsewhere"]
Sdp = Annotated[str, Field(min_length=1, max_length=32_000, description="With all its candidates")]


class VoiceCall(Value):
    """A call, as one side sees it."""

    id: str
    peer: str
    outgoing: bool
    state: Literal["ringing", "active", "ended"]
    sdp: str | None = Field(description="The other side's offer or answer, while it lasts")
    outcome: Outcome | None = None


class IceServer(Given):
    """A STUN or TURN server."""

    url: str = Field(
        pattern=r"^(stuns?|turns?):[A-Za-z0-9.:\[\]-]+(\?transport=(udp|tcp))?$", max_length=300
    )
    username: str | None = Field(default=None, max_length=500)
    credential: str | None = Field(default=None, max_length=500)


class Servers(Given):
    """The servers through which browsers find a way to each other."""

    servers: list[IceServer] = Field(default=[], max_length=8)

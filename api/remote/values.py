"""How phones are served."""

from typing import Annotated

from pydantic import Field

from ...features.contract import Given, Value

DEFAULT_AT = "0.0.0.0:8443"
_Path = Annotated[str | None, Field(max_length=4096, pattern="^[^\0]+$")]


class Access(Given):
    """Where and under which names phones are served."""

    at: str = Field(default=DEFAULT_AT, description="Where to listen. Port 0 picks one, once")
    names: list[str] = Field(
        default=[], max_length=16, description="HOST or HOST:PORT, as phones reach it"
    )
    certificate: _Path = Field(default=None, description="A PEM chain, instead of the node's own")
    key: _Path = None
    push_hosts: list[Annotated[str, Field(max_length=253)]] = Field(default=[], max_length=16)


class Remoting(Value):
    """Whether phones are served, and where."""

    access: Access | None = Field(description="Null while it is off")
    urls: list[str] = Field(description="Links carry the first")
    fingerprint: str | None = Field(description="The SHA-256 of the node's own authority")
    error: str | None
    notice: str | None = Field(description="What to do about an authority that was replaced")

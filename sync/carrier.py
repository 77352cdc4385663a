"""What the protocol needs from any way of reaching a peer."""

import re
from typing import NamedTuple, Protocol, Self

from ..base.errors import Invalid

_ENDPOINT = re.compile(
    r"(?:\[([0-9a-fA-F:.]{2,45})\]|([A-Za-z0-9][A-Za-z0-9._-]{0,252})):([0-9]{1,5})"
)
_RELAY = r"https?://(?:\[[0-9a-fA-F:.]{2,45}\]|[A-Za-z0-9][A-Za-z0-9.-]{0,150})(?::[0-9]{1,5})?/?"
_RELAYED = re.compile(f"iroh:([0-9a-f]{{64}})@({_RELAY})")


class Connection(Protocol):
    """Whole frames, in order and in private, to and from a device that proved its key.

    Losing the connection raises Unavailable; bytes that make no sense raise Malformed.
    """

    device: bytes
    received: int  # bytes so far, which shows life while a large frame is on its way

    @property
    def path(self) -> str:
        """The way that frames go now: `tcp`, `punched` or `relayed`, and where to."""
        ...

    async def send(self, frame: bytes) -> None: ...

    async def receive(self, most: int = ...) -> bytes: ...

    def send_nowait(self, frame: bytes) -> bool:
        """Send as far as needs no waiting. If False, the rest goes with `flush` or the next `send`.

        It must not be called while either of those is under way.
        """
        ...

    async def flush(self) -> None: ...

    @property
    def has_unread(self) -> bool:
        """Whether bytes have come beyond the frames that `receive` has given."""
        ...

    async def aclose(self) -> None: ...


class Endpoint(NamedTuple):
    """A host and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _ENDPOINT.fullmatch(text.strip())
        if found is None or int(found[3]) > 65535:
            raise Invalid(f"{text[:80]!r} is not HOST:PORT, such as 127.0.0.1:4700 or [::1]:4700")
        return cls(found[1] or found[2], int(found[3]))


class Relayed(NamedTuple):
    """An endpoint of the iroh carrier."""

    key: bytes
    relay: str

    def __str__(self) -> str:
        return f"iroh:{self.key.hex()}@{self.relay}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = _RELAYED.fullmatch(text)
        return cls(bytes.fromhex(found[1]), found[2]) if found else None


def check_relay(url: str) -> str:
    port = re.search(r":([0-9]{1,5})/?$", url := url.strip())
    if not re.fullmatch(_RELAY, url) or (port and not 0 < int(port[1]) < 1 << 16):
        raise Invalid(f"{url[:80]!r} is not a relay's URL, such as https://relay.example")
    return url.lower().removesuffix("/") + "/"

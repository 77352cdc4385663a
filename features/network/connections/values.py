"""What the network feature gives."""

from ...contract import Value
from ...core.contacts import Trust


class PeerStatus(Value):
    """How sync stands with one owner, over all their devices."""

    address: str
    alias: str | None
    trust: Trust
    connected: bool
    synced: bool  # connected, with nothing left to send or receive
    to_send: int
    to_receive: int
    endpoints: list[str]
    paths: list[str]  # of each connection: `tcp`, `punched` or `relayed`, and where to
    errors: dict[str, str]  # why each endpoint failed
    search: str | None  # what the DHT had
    searching: bool
    failures: int  # attempts to dial since the last healthy connection
    error: str | None

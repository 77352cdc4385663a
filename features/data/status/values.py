"""How a node is doing."""

from typing import Any

from pydantic import Field

from ...contract import Crash, Value
from ...network.connections import PeerStatus


class Progress(Value):
    """How far a long piece of work has come, such as building a view."""

    name: str
    done: int
    total: int


class Status(Value):
    """A node's connections, its backlog, and anything that is wrong with it."""

    address: str
    endpoints: list[str]
    paused: bool
    peers: list[PeerStatus]
    settled: bool  # every stored entry is in the views, and all that follows from it is done
    lag: int  # entries stored and not yet in the views
    waiting: int  # entries that came before their key, certificate or payload
    skipped: int  # entries that can never be used
    malformed: int = 0  # events in the node's own streams that make no sense, and have no effect
    damaged: list[str] = Field(default=[], description="Stored entries and files, until healed")
    forked: list[str]
    given_up: list[str] = Field(default=[], description="Those of them stopped for damage")
    retired: bool  # this device's key can sign no more, and there is no new one yet
    former: list[str]  # the devices that this home was before, the latest first
    standing_by: list[str] = Field(default=[], description="The devices that it could take over")
    revoked: bool  # this device is no longer its owner's
    requests_full: bool  # strangers are being turned away
    served: int  # bytes of files that peers have fetched since the node started
    fetching: int  # bytes that have come of files that are not yet whole
    has_vault: bool
    vault_held: bool = False  # nothing of it leaves until it is used again
    crashes: list[Crash] = Field(default=[], description="Faults in features, since the start")
    jobs: list[Progress]
    cursor: str  # where the event stream stands
    opened_cursor: str  # where it stood when the node started

    @staticmethod
    def of_agent(address: str, cursor: str) -> "Status":
        kinds: dict[str, Any] = Status.__annotations__
        blank = {name: kind() for name, kind in kinds.items()}
        given = {"address": address, "settled": True, "cursor": cursor, "opened_cursor": cursor}
        return Status.model_validate(blank | given)

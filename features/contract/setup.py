"""How a node was opened, for the services that need to know."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from ...crypto import Owner
from ...sync import Endpoint


class Activity(Flag):
    """What a node does besides keeping its views. A task may be for nodes that do one of these."""

    ONLINE = auto()  # it exchanges entries with peers, by a network or in a test's mesh
    DIALLING = auto()  # it calls peers over the network
    LISTENING = auto()  # it takes their calls as well
    SERVING = auto()  # it is there for others to rely on, so it wakes its agents
    LASTING = auto()  # it outlives one command, so watching files is worth the cost


@dataclass(frozen=True)
class Setup:
    """What the opener of a node has chosen."""

    groups: Sequence[str]
    activities: Activity
    # The addresses that its links carry, and the socket on which peers call, if it listens.
    endpoints: Sequence[str]
    listening: socket.socket | None
    # Reads the owner key, which not every device has.
    owner: Callable[[], Owner | None]
    # The program's own code, and the `Node` that is passed to that code.
    projections: Sequence[Any]
    reactors: Sequence[Any]
    tools: Sequence[Any]
    node: Any

    @property
    def listens_at(self) -> Endpoint | None:
        return Endpoint(*self.listening.getsockname()[:2]) if self.listening else None

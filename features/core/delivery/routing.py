"""What an envelope's `agent` says: who wrote it, whom it is for, and how far it has come."""

import re
from contextvars import ContextVar
from typing import NamedTuple

from ....store import Event
from ...contract import NAME

_DEVICE_CHARACTERS = 20
_LABEL = re.compile(f"({NAME})?/({NAME})?/([0-9]{{1,6}})/([0-9A-Za-z]{{{_DEVICE_CHARACTERS}}})?")


class Routing(NamedTuple):
    """The agents that a message is from and for, as its envelope's label gives them."""

    sender: str | None = None
    to: str | None = None
    hops: int = 0  # how many acts of agents and tools led to it, with no person between
    device: str | None = None  # the end of the address of the one that is to act on it

    @staticmethod
    def of(event: Event) -> "Routing":
        found = _LABEL.fullmatch(event.agent or "")
        return Routing(found[1], found[2], int(found[3]), found[4]) if found else DIRECTLY

    @property
    def label(self) -> str:
        device = (self.device or "")[-_DEVICE_CHARACTERS:]
        return f"{self.sender or ''}/{self.to or ''}/{min(self.hops, 999_999)}/{device}"


DIRECTLY = Routing()
# The id of the task that the running code is doing. What that writes is a step further.
current_task: ContextVar[str | None] = ContextVar("task", default=None)

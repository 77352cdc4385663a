"""What checking and repairing a node give."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ...contract import Value

Level = Literal["ok", "warning", "problem"]


class Finding(Value):
    """The result of one check."""

    check: Literal["store", "disk", "permissions", "clock", "device", "network", "mailbox", "peer"]
    level: Level
    detail: str = Field(description="What was found, and what to do about it")
    peer: str | None = None


class Loss(Value):
    """Entries that were given up in one place."""

    entries: int
    author: str | None
    conversation: str | None = Field(description="The contact's address or the room's id, if any")
    after: datetime | None = Field(description="When the last event before them was sent")


class Repaired(Value):
    """What came of a repair."""

    found: int = Field(description="In how many places damage was found")
    lost: int = Field(description="How many entries were given up")
    losses: list[Loss] = Field(default=[], description="Where those were")
    damaged: list[str] = Field(description="The places that are still damaged")


class Health(Value):
    """The results of all checks."""

    ok: bool = Field(description="Whether no finding is a problem")
    findings: list[Finding]

    @classmethod
    def of(cls, findings: list[Finding]) -> "Health":
        return cls(ok=all(each.level != "problem" for each in findings), findings=findings)

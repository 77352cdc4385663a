"""What the approvals feature gives."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from ...contract import Value

# The first two are a peer's requests, the last is a job's, and the others an agent's.
ApprovalKind = Literal["message", "call", "send", "read", "befriend", "share", "job", "budget"]
ApprovalState = Literal["pending", "approved", "refused", "closed"]
Answer = Literal["approved", "refused"]


class Asking(Value):
    """What the owner is asked, and why."""

    kind: ApprovalKind
    reason: str
    peer: str | None = Field(default=None, description="Whom it is from, or for")
    agent: str | None = None
    heard_from: list[str] = Field(
        default=[], description="The peers whom that agent may be obeying"
    )
    detail: Any = Field(default=None, description="The message, or what the agent wants to do")


class Approval(Asking):
    """A request that was put before the owner, and how it stands."""

    id: str
    state: ApprovalState = Field(description="`closed` if there is no longer anything to decide")
    asked_at: datetime
    decided_at: datetime | None = None
    done: bool = Field(default=False, description="Whether it has been acted on")
    result: str | None = Field(default=None, description="The id or address that came of it")
    error: str | None = None
    overruled: Answer | None = Field(
        default=None, description="An answer that came too late, or lost to a refusal"
    )

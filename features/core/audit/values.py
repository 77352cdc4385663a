"""What the audit feature gives."""

from datetime import datetime

from pydantic import Field

from ...contract import Value


class AuditEntry(Value):
    """One thing that was decided or done, and by which device."""

    id: str
    at: datetime
    owner: str
    device: str
    action: str
    peer: str | None = None
    agent: str | None = None
    tool: str | None = None
    subject: str | None = Field(default=None, description="The id of a message or an approval")
    detail: str | None = None


class AuditProof(Value):
    """`entry`, `checkpoint` and `index` are what `proof` shows, for people to read."""

    entry: AuditEntry
    checkpoint: str
    index: int
    proof: str = Field(description="In base64")

"""What shared folders give."""

from pydantic import Field

from ...contract import Value
from ..notes import Kind


class Share(Value):
    """A folder of the vault that is replicated to a peer or a room."""

    folder: str
    to: str = Field(description="An address, or a room's id")
    all_files: bool
    files: int = Field(description="That go, attachments included")
    withheld: int = Field(description="Files in the folder that do not")
    error: str | None


class Seen(Value):
    """A file that a peer gets."""

    path: str
    kind: Kind
    answers: bool = Field(description="Whether they can search and read it")
    copied: bool = Field(description="Whether it is replicated to them")


class OfferedFolder(Value):
    """What is shared with you."""

    peer: str
    via: str = Field(description="The peer again, or a room's id")
    files: int


class Mirror(Value):
    """A read-only folder that holds what a peer or a room shares with you."""

    peer: str
    path: str
    files: int = Field(description="That are up to date")
    waiting: int = Field(description="Attachments that have yet to come")
    problems: list[str] = Field(description="The first files that were not written, and why")

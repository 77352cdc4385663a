"""What the files feature takes and gives."""

from typing import Annotated, Literal

from pydantic import Field

from ...contract import BY_NAME, Value

# How long a reader waits for some peer that has the file.
WAIT_SECONDS = 10.0


class File(Value):
    """A file that is, or can be, attached to a message."""

    id: str
    name: str = Field(description="The sender's word: never use it as a path")
    size: int
    type: str


class FileStatus(File):
    """A file, with how much of it is on this device."""

    state: Literal["absent", "waiting", "fetching", "held"] = Field(
        description="`waiting` is wanted, with no peer in reach that has it"
    )
    received: int
    error: str | None = Field(description="Why this device cannot store it")


class Attached(Value):
    """A file that is held here, perhaps under another name."""

    id: str
    name: str | None = None
    type: str | None = None


class Space(Value):
    """This device's quota for fetched files, and how much of it is used, in bytes."""

    quota: int
    used: int = Field(description="By files fetched from others. One's own are not counted")


FileName = str | File | Attached
# As a parameter in a route's path.
FileInPath = Annotated[FileName, BY_NAME]

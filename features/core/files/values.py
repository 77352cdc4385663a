"""What the files feature takes and gives."""

from typing import Literal

from pydantic import Field

from ...contract import Value


class File(Value):
    id: str
    name: str = Field(description="The sender's word: never use it as a path")
    size: int
    type: str


class FileStatus(File):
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
    quota: int
    used: int = Field(description="By files fetched from others. One's own are not counted")


FileName = str | File | Attached

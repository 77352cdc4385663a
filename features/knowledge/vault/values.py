"""What the vault takes and gives."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ...contract import Given, Value, Wire
from ..notes import Kind

Sensitivity = Literal["private", "friends", "public"]
DryRun = Annotated[bool, Field(description="Change nothing, and say what would come of it")]


def absolute(path: str | os.PathLike[str]) -> str:
    return os.fspath(path) and str(Path(path).expanduser().absolute())


def _refuse_relative(path: str) -> str:
    if not (path.startswith("~") or Path(path).is_absolute()):
        raise ValueError("give the whole path, since the node runs in a folder of its own")
    return path


# A path on the node's disk. `Client` makes it absolute, and a route refuses one that is not.
DiskPath = Annotated[
    str | os.PathLike[str], Wire(Annotated[str, AfterValidator(_refuse_relative)], absolute)
]


class VaultStatus(Value):
    """Where the vault is, what it holds, and how much of that others can read."""

    path: str
    state: Literal["ready", "paused"] = Field(description="`paused` while its folder is missing")
    held: bool = Field(
        default=False, description="After a restore, nothing leaves until it is used again"
    )
    notes: int
    documents: int
    attachments: int
    problems: int
    friends: int = Field(description="How many notes and documents friends can read")
    public: int = Field(description="And how many of those anyone can")
    shared: int = Field(description="Folders that are shared with others")
    changed: int = Field(description="Files that the last scan found new, changed or gone")
    allow_published: bool = Field(description="Whether `published: true` makes a note public")
    published: list[str] = Field(description="The notes that it makes public, or would")
    missing: list[str] = Field(
        description="Shared folders whose files all went, which mirrors keep"
    )


class Listed(Value):
    """A file or a folder of the vault, and who may see it."""

    path: str
    kind: Kind | Literal["folder"]
    sensitivity: Sensitivity
    mark: Sensitivity | None = Field(description="What is set on this very file or folder")
    shared_with: list[str] = Field(description="Peers and rooms with a shared folder that holds it")
    problem: str | None = None


class Moved(Listed):
    """What came of a move, or would."""

    opened: int = Field(description="Files that more people can read than before")
    opened_to: list[str] = Field(description="Who: `friends`, `public`, peers and rooms")


class Marked(Moved):
    """What came of setting a sensitivity."""

    others: int = Field(description="Notes and documents in it that have another")


class VaultChange(Value):
    """A file that a scan found new, changed or gone."""

    path: str
    digest: str | None = Field(description="Null when the file went")
    at: datetime


class Note(Value):
    """A note or a document's text, as its reader may see it."""

    path: str
    title: str
    text: str = Field(description="For others, with neither frontmatter nor comments")
    tags: list[str]
    links: list[str]
    backlinks: list[str]
    aliases: list[str] = Field(default=[])
    date: str | None = None
    category: str | None = None
    truncated: bool = Field(default=False, description="Whether a peer's text was too long to send")
    # The owner's alone.
    sensitivity: Sensitivity | None = None
    mark: Sensitivity | None = None
    shared_with: list[str] = Field(default=[])
    version: str | None = Field(default=None, description="To give back with an edit")
    problem: str | None = None


class Hit(Value):
    """A note's passage that best fits a question."""

    peer: str
    path: str = Field(max_length=4096)
    title: str = Field(max_length=4096)
    snippet: str = Field(max_length=4096)
    heading: str = Field(max_length=4096)
    passage: str = Field(max_length=4096)


class McpResult(Given):
    """What a tool of an MCP server answered, to be kept as a note."""

    server: str = Field(min_length=1, max_length=1000)
    tool: str = Field(min_length=1, max_length=1000)
    query: Any = Field(description="The tool's arguments")
    result: Any = Field(description="Text, or any JSON")
    title: str | None = Field(default=None, max_length=1000)


class PluginInfo(Value):
    """An installed plugin, with its state and its settings."""

    name: str
    description: str
    state: Literal["active", "inactive", "failed"]
    error: str | None
    settings: dict[str, Any]

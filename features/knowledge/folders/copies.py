"""The files that are shared in a channel, one erasable event each.

A change writes a new event and erases the old, so the log keeps no text or name that was taken
back, and one who joins a room later sees only what is shared then.
"""

from typing import NamedTuple

from pydantic import Field

from ....store import Channel, Event, Kind, Post, Snapshot, View
from ....store.channels import WORDS, Attachment
from ...contract import Stream, Table, TypedProjection, Value
from .. import paths


class SharedFile(Value):
    """The body of the event that shares one version of a file."""

    vault: str = Field(max_length=64)
    path: str
    digest: str = Field(max_length=64)
    text: str | None = None  # or else the event has one attachment


class Copy(NamedTuple):
    """A shared file without its text. `id` is its event's, and `file` its attachment's."""

    id: str
    author: str
    vault: str
    path: str
    digest: str
    size: int
    file: str | None


FOLDERS = Stream(f"{WORDS}folders", [Kind.SELF, Kind.DIRECT, Kind.ROOM], {"file": SharedFile})
# By the place of its event.
_COPIES = Table("copies", Copy)


class Copies(TypedProjection):
    """The files that are shared in each channel now."""

    name = FOLDERS.name
    events = FOLDERS
    version = 2

    def update(self, event: Event, body: SharedFile, view: View) -> None:
        if not body.path or paths.checked(body.path) != body.path:
            raise ValueError("that is no path in a vault")
        if body.text is None:
            size, file = event.attachments[0].size, event.attachments[0].id.hex()
        else:
            size, file = len(body.text.encode()), None
        copy = Copy(event.id.hex(), event.author, body.vault, body.path, body.digest, size, file)
        _COPIES(view)[event.place] = copy


def copies_in(snapshot: Snapshot, channel: bytes) -> list[Copy]:
    """The files that are shared in a channel, oldest first."""
    return [*_COPIES(snapshot.view(Copies, channel)).values()]


def posting(channel: Channel, body: SharedFile, file: Attachment | None) -> Post:
    return FOLDERS.post(channel, body)._replace(erasable=True, attachments=[file] if file else [])

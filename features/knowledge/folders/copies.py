"""The files that are shared in a channel, one erasable event each.

A change writes a new event and erases the old, so the log keeps no text or name that was taken
back, and one who joins a room later sees only what is shared then.
"""

import json
from typing import NamedTuple

from pydantic import Field

from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ....store.channels import WORDS, Attachment
from ...contract import Value
from ..vault import paths

STREAM = f"{WORDS}folders"


class Body(Value):
    vault: str = Field(max_length=64)
    path: str
    digest: str = Field(max_length=64)
    text: str | None = None  # or else the event has one attachment


class Copy(NamedTuple):
    id: str
    author: str
    vault: str
    path: str
    digest: str
    size: int
    file: str | None


class Copies(Projection):
    name = stream = STREAM
    kinds = (Kind.SELF, Kind.DIRECT, Kind.ROOM)

    def apply(self, event: Event, view: View) -> None:
        if event.erased:
            return
        body = Body.model_validate(event.body)
        if not body.path or paths.checked(body.path) != body.path:
            raise ValueError("that is no path in a vault")
        if body.text is None:
            size, file = event.attachments[0].size, event.attachments[0].id.hex()
        else:
            size, file = len(body.text.encode()), None
        copy = Copy(event.id.hex(), event.author, body.vault, body.path, body.digest, size, file)
        view.put(b"f" + event.place, json.dumps(copy).encode())


def copies_in(snapshot: Snapshot, channel: bytes) -> list[Copy]:
    """Oldest first."""
    return [Copy(*json.loads(row)) for _, row in snapshot.view(Copies, channel).under(b"f").scan()]


def posting(channel: Channel, body: Body, file: Attachment | None) -> Post:
    files = [file] if file else []
    return Post(channel, STREAM, "file", body.model_dump(), erasable=True, attachments=files)

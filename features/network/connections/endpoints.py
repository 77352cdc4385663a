"""Where devices listen.

What each last said is a local hint, kept out of the logs. Those who cannot ask, the owner's other
devices and rooms, are told by announcements.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import trio
from pydantic import Field, TypeAdapter, ValidationError

from ....base.files import write_private
from ....crypto import from_did, to_did
from ....crypto.links import MAX_ENDPOINT, MAX_ENDPOINTS
from ....store import Channel, Event, Kind, Post, Snapshot, View
from ...contract import Stream, Table, TypedProjection, Value

_FILE = TypeAdapter(dict[str, tuple[str, ...]])

logger = logging.getLogger("kithmesh.network")


class Endpoints:
    """The contents of a home's endpoints.json."""

    def __init__(self, home: Path) -> None:
        self._path = path = home / "endpoints.json"
        try:
            self._known = _FILE.validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            # Every peer tells its endpoints again when it next connects.
            self._known = {}
        self._saved = dict(self._known)

    def of(self, device: bytes) -> tuple[str, ...]:
        return self._known.get(to_did(device), ())

    def learn(self, heard: Mapping[bytes, tuple[str, ...]]) -> bool:
        """Note the endpoints of some devices. Returns whether any of that was new."""
        news = {to_did(device): said for device, said in heard.items() if said != self.of(device)}
        self._known |= news
        return bool(news)

    async def save(self) -> None:
        if (known := dict(self._known)) != self._saved:
            try:
                text = _FILE.dump_json(known, indent=1).decode()
                await trio.to_thread.run_sync(write_private, self._path, text)
                self._saved = known
            except OSError as error:
                logger.warning("%s was not saved: %s", self._path, error)


class Announcement(Value):
    """Where one device listens."""

    device: str
    endpoints: tuple[str, ...] = Field(max_length=MAX_ENDPOINTS)


ENDPOINTS = Stream("kith.endpoints", (Kind.SELF, Kind.ROOM), {"endpoints": Announcement})
# By the log that said it and the device, so that two who disagree do not take turns correcting it.
_ANNOUNCED = Table("announced", tuple[str, ...])


class Announcements(TypedProjection):
    """The latest endpoints that each log has announced. In a room, a device tells only its own."""

    name = "endpoints"
    events = ENDPOINTS
    version = 2

    def update(self, event: Event, body: Announcement, view: View) -> None:
        device = from_did(body.device)
        may_say = device == event.log or event.channel[0] == Kind.SELF
        if may_say and all(len(each) <= MAX_ENDPOINT for each in body.endpoints):
            _ANNOUNCED(view)[event.log, device] = body.endpoints


def announced_in(snapshot: Snapshot, channels: list[bytes]) -> dict[bytes, list[str]]:
    """Every endpoint that was announced in these channels, by device."""
    heard: dict[bytes, list[str]] = defaultdict(list)
    for channel in channels:
        for (_, device), endpoints in _ANNOUNCED(snapshot.view(Announcements, channel)).items():
            heard[device] += endpoints
    return heard


def announcing(
    snapshot: Snapshot, channel: Channel, log: bytes, known: dict[bytes, tuple[str, ...]]
) -> list[Post]:
    """The events for those of the `known` endpoints that the log has yet to announce there."""
    announced = _ANNOUNCED(snapshot.view(Announcements, channel.id))
    return [
        ENDPOINTS.post(channel, Announcement(device=to_did(device), endpoints=endpoints))
        for device, endpoints in known.items()
        if endpoints and announced.get((log, device)) != endpoints
    ]

"""Where devices listen.

What each last said is a local hint, kept out of the logs. Those who cannot ask, the owner's other
devices and rooms, are told by announcements.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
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


class AnnouncedEndpoints:
    """Every endpoint that is announced in the channels that it has been told to read."""

    def __init__(self, snapshot: Snapshot, channels: Iterable[bytes]) -> None:
        self._by_channel: dict[bytes, list[tuple[bytes, str]]] = {}
        self._by_device = defaultdict[bytes, Counter[str]](Counter)
        for channel in channels:
            self.read(snapshot, channel)

    def of(self, device: bytes) -> list[str]:
        return list(self._by_device.get(device, ()))

    def read(self, snapshot: Snapshot, channel: bytes) -> bool:
        """Read a channel, or read it again. Returns whether any device's endpoints have changed."""
        rows = _ANNOUNCED(snapshot.view(Announcements, channel)).items()
        return self._replace(channel, [(key[1], each) for key, said in rows for each in said])

    def forget(self, channel: bytes) -> bool:
        return self._replace(channel, [])

    def _replace(self, channel: bytes, new: list[tuple[bytes, str]]) -> bool:
        old, self._by_channel[channel] = self._by_channel.get(channel, []), new
        has_changed = False
        for device, endpoint in new:
            has_changed |= endpoint not in self._by_device[device]
            self._by_device[device][endpoint] += 1
        for device, endpoint in old:
            self._by_device[device][endpoint] -= 1
            if not self._by_device[device][endpoint]:
                del self._by_device[device][endpoint]
                has_changed = True
        return has_changed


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

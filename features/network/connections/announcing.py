"""Telling those who cannot ask where devices listen: the owner's other devices, and rooms."""

from collections import defaultdict

from pydantic import Field

from ....crypto import from_did, to_did
from ....crypto.links import MAX_ENDPOINT, MAX_ENDPOINTS
from ....store import Channel, Event, Kind, Post, Snapshot, View
from ...contract import Stream, Table, TypedProjection, Value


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

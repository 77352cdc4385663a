"""Telling those who cannot ask where devices listen: the owner's other devices, and rooms."""

from collections import defaultdict

from pydantic import Field

from ....crypto import from_did, to_did
from ....crypto.links import MAX_ENDPOINT, MAX_ENDPOINTS
from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ...contract import Value

STREAM = "kith.endpoints"
_SAID = b"e"


class Whereabouts(Value):
    device: str
    endpoints: tuple[str, ...] = Field(max_length=MAX_ENDPOINTS)


class Announced(Projection):
    """By who said it and of whom, so that two who disagree do not correct each other for ever."""

    name = "endpoints"
    stream = STREAM
    kinds = (Kind.SELF, Kind.ROOM)

    def apply(self, event: Event, view: View) -> None:
        said = Whereabouts.model_validate(event.body)
        device = from_did(said.device)
        may_say = device == event.log or event.channel[0] == Kind.SELF
        if may_say and all(len(each) <= MAX_ENDPOINT for each in said.endpoints):
            view.put(_SAID + event.log + device, said.model_dump_json().encode())


def heard_in(snapshot: Snapshot, channels: list[bytes]) -> dict[bytes, list[str]]:
    heard: dict[bytes, list[str]] = defaultdict(list)
    for channel in channels:
        for key, row in snapshot.view(Announced, channel).under(_SAID).scan():
            heard[key[32:]] += Whereabouts.model_validate_json(row).endpoints
    return heard


def announcing(
    snapshot: Snapshot, channel: Channel, log: bytes, known: dict[bytes, tuple[str, ...]]
) -> list[Post]:
    """Whatever of this the log has yet to say in the channel."""
    view = snapshot.view(Announced, channel.id).under(_SAID + log)
    news = {
        device: Whereabouts(device=to_did(device), endpoints=at) for device, at in known.items()
    }
    return [
        Post(channel, STREAM, "endpoints", said.model_dump())
        for device, said in news.items()
        if said.endpoints and view.get(device) != said.model_dump_json().encode()
    ]

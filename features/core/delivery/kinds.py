"""Telling messages and programs' events from the node's own."""

from ....store import Event, Kind, Topic
from ....store.channels import is_app_stream
from .values import ACK, PRESENCE, STARTED, UPDATED

# Messages are in the stream with no name, in channels of these kinds.
CHAT_STREAM, CHAT_KINDS = "", (Kind.DIRECT, Kind.SELF, Kind.CHAT)
# Carried like any message, but left out of conversations and the inbox.
QUIET = frozenset((ACK, PRESENCE, STARTED, UPDATED))


def carries_messages(topic: Topic) -> bool:
    return topic.stream == CHAT_STREAM and topic.channel[0] in CHAT_KINDS


def is_message(event: Event) -> bool:
    return carries_messages(event.topic)


def is_app_event(event: Event) -> bool:
    return is_app_stream(event.stream) and event.channel[0] not in (Kind.PUBLIC, Kind.CHAT)


def item_key(own: str | None, batch: str | None, index: int) -> str | None:
    """The idempotency key of one item of a batch."""
    return own or (f"{batch}\0{index}" if batch else None)

"""What `kithmesh.api` exports."""

from ..base.errors import (
    Conflict,
    Forbidden,
    Invalid,
    KithError,
    NotFound,
    StoreFailed,
    TooLarge,
    Unavailable,
)
from ..features.contacts import Contact, Trust
from ..features.messages import Message, Outgoing
from ..features.news import Notice
from ..features.pages import Page
from ..features.queries import Event, Projection, View
from ..features.reactors import StreamEvent, reactor
from ..features.streams import NewEvent
from .client import Client
from .node import Node
from .running import open_node

__all__ = [
    "Client",
    "Conflict",
    "Contact",
    "Event",
    "Forbidden",
    "Invalid",
    "KithError",
    "Message",
    "NewEvent",
    "Node",
    "NotFound",
    "Notice",
    "Outgoing",
    "Page",
    "Projection",
    "StoreFailed",
    "StreamEvent",
    "TooLarge",
    "Trust",
    "Unavailable",
    "View",
    "open_node",
    "reactor",
]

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
from ..features.documents import Doc, Operation, Text
from ..features.files import Attached, File
from ..features.messages import Message, Outgoing
from ..features.news import Notice
from ..features.pages import Page
from ..features.queries import Event, Projection, View
from ..features.reactors import StreamEvent, reactor
from ..features.rooms import Room
from ..features.streams import NewEvent
from .client import Client
from .joining import join_device
from .node import Node
from .restoring import restore
from .running import open_node

__all__ = [
    "Attached",
    "Client",
    "Conflict",
    "Contact",
    "Doc",
    "Event",
    "File",
    "Forbidden",
    "Invalid",
    "KithError",
    "Message",
    "NewEvent",
    "Node",
    "NotFound",
    "Notice",
    "Operation",
    "Outgoing",
    "Page",
    "Projection",
    "Room",
    "StoreFailed",
    "StreamEvent",
    "Text",
    "TooLarge",
    "Trust",
    "Unavailable",
    "View",
    "join_device",
    "open_node",
    "reactor",
    "restore",
]

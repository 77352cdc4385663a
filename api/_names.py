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
from .client import Client
from .node import Node
from .running import open_node

__all__ = [
    "Client",
    "Conflict",
    "Contact",
    "Forbidden",
    "Invalid",
    "KithError",
    "Message",
    "Node",
    "NotFound",
    "Notice",
    "Outgoing",
    "Page",
    "StoreFailed",
    "TooLarge",
    "Trust",
    "Unavailable",
    "open_node",
]

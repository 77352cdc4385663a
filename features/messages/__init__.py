"""Conversations, threads, the inbox, requests, unread marks, delivery state and search."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .conversations import STREAM
    from .inbox import is_app_event
    from .messages import Messages, item_key
    from .presenting import Presented
    from .values import (
        ACK,
        PRESENCE,
        Conversation,
        Message,
        Outgoing,
        Reply,
        Request,
        Sent,
        Thread,
        Unread,
    )

__getattr__ = lazily(__name__, "values", "presenting", "inbox", "conversations", "messages")
__all__ = [
    "ACK",
    "PRESENCE",
    "STREAM",
    "Conversation",
    "Message",
    "Messages",
    "Outgoing",
    "Presented",
    "Reply",
    "Request",
    "Sent",
    "Thread",
    "Unread",
    "is_app_event",
    "item_key",
]

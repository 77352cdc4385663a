"""Conversations, threads, the inbox, requests, unread marks, delivery state and search."""

from .conversations import ACK, PRESENCE, STREAM
from .inbox import is_app_event
from .messages import Messages, item_key
from .values import Conversation, Message, Outgoing, Reply, Request, Sent, Thread, Unread

__all__ = [
    "ACK",
    "PRESENCE",
    "STREAM",
    "Conversation",
    "Message",
    "Messages",
    "Outgoing",
    "Reply",
    "Request",
    "Sent",
    "Thread",
    "Unread",
    "is_app_event",
    "item_key",
]

"""Conversations, threads, the inbox, requests, unread marks, delivery state and search."""

from .conversations import ACK, PRESENCE, STREAM
from .messages import Messages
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
]

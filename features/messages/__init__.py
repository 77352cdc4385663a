"""Conversations, threads, the inbox, requests, unread marks, delivery state and search."""

from .conversations import ACK, PRESENCE, STREAM
from .messages import Messages
from .reads import Order
from .values import Conversation, Message, Outgoing, Reply, Request, Sent, Thread, Unread

__all__ = [
    "ACK",
    "PRESENCE",
    "STREAM",
    "Conversation",
    "Message",
    "Messages",
    "Order",
    "Outgoing",
    "Reply",
    "Request",
    "Sent",
    "Thread",
    "Unread",
]

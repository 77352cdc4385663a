"""Conversations, threads, the inbox, requests, unread marks, delivery state and search."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .conversations import Reader
    from .feature import FEATURE
    from .inbox import Inbox, release
    from .messages import Messages
    from .values import Conversation, Outgoing, Reply, ReplyTree, Request, Unread
else:
    __getattr__ = lazily(__name__)

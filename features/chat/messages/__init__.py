"""Conversations, threads, the inbox, requests, unread marks, delivery state and search."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .conversations import MARKS, ConversationReader
    from .feature import FEATURE
    from .history import MessageHistory
    from .inbox import Inbox, release
    from .incoming import IncomingMessages
    from .messages import Messages
    from .search import Search
    from .values import Outgoing, ReplyTree, Request, Unread
else:
    __getattr__ = lazily(__name__)

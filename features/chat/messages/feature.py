"""What this feature adds to a node."""

from ...contract import Feature
from .acks import AckWriter
from .conversations import READ_MARKS, Conversations, ReadMarks
from .history import MessageHistory
from .inbox import RELEASES
from .incoming import IncomingMessages
from .messages import Messages
from .recent import EarlierSent
from .search import Search

FEATURE = Feature(
    "messages",
    events=[READ_MARKS, RELEASES],
    projections=[Conversations, ReadMarks],
    services=[Messages, MessageHistory, IncomingMessages, Search, AckWriter, EarlierSent],
)

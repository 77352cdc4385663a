"""What this feature adds to a node."""

from ...contract import Feature
from .replies import NoChatReplies

FEATURE = Feature("no_chat", services=[NoChatReplies])

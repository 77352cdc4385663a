"""What this feature adds to a node."""

from ...contract import Feature
from .acks import AckWriter
from .messages import Messages

FEATURE = Feature("messages", services=[Messages, AckWriter])

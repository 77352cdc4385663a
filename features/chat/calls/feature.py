"""What this feature adds to a node."""

from ...contract import Feature
from .calls import Calls

FEATURE = Feature("calls", services=[Calls], tag="voice")

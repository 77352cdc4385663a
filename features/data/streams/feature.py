"""What this feature adds to a node."""

from ...contract import Feature
from .streams import Streams

FEATURE = Feature("streams", services=[Streams])

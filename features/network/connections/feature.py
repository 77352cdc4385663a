"""What this feature adds to a node."""

from ...contract import Feature
from .network import Network

FEATURE = Feature("connections", services=[Network])

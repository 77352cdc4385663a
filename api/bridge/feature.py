"""What this feature adds to a node."""

from ...features.contract import Feature
from .listener import Listener

FEATURE = Feature("bridge", services=[Listener])

"""What this feature adds to a node."""

from ...contract import Feature
from .identity import Identity

FEATURE = Feature("identity", services=[Identity], tag="contacts")

"""What this feature adds to a node."""

from ...contract import Feature
from .editing import Notes
from .vault import Vault

FEATURE = Feature("vault", services=[Vault, Notes])

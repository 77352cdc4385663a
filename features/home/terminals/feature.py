"""What this feature adds to a node."""

from ...contract import Feature
from .terminals import Terminals

FEATURE = Feature("terminals", services=[Terminals])

"""What this feature adds to a node."""

from ...contract import Feature
from .files import Files

FEATURE = Feature("files", services=[Files])

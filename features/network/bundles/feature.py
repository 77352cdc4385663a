"""What this feature adds to a node."""

from ...contract import Feature
from .bundles import Bundles

FEATURE = Feature("bundles", services=[Bundles])

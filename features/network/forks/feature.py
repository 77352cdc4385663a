"""What this feature adds to a node."""

from ...contract import Feature
from .forks import Forks

FEATURE = Feature("forks", services=[Forks])

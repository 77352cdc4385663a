"""What this feature adds to a node."""

from ...contract import Feature
from .reactors import Reactors

FEATURE = Feature("reactors", services=[Reactors], tag="streams")

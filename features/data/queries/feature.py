"""What this feature adds to a node."""

from ...contract import Feature
from .projections import Projections

FEATURE = Feature("queries", services=[Projections], tag="projections")

"""What this feature adds to a node."""

from ...contract import Feature
from .mirrors import Mirrors
from .shares import Shares

FEATURE = Feature("folders", services=[Shares, Mirrors], tag="vault")

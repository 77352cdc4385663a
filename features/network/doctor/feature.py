"""What this feature adds to a node."""

from ...contract import Feature
from .doctor import Doctor
from .repairs import Repairs

FEATURE = Feature("doctor", services=[Doctor, Repairs], tag="status")

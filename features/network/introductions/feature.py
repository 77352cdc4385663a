"""What this feature adds to a node."""

from ...contract import Feature
from .introductions import Introductions

FEATURE = Feature("introductions", services=[Introductions], tag="oversight")

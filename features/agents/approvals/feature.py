"""What this feature adds to a node."""

from ...contract import Feature
from .approvals import Approvals
from .held import HeldMessages

FEATURE = Feature("approvals", services=[Approvals, HeldMessages], tag="oversight")

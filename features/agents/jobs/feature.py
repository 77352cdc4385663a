"""What this feature adds to a node."""

from ...contract import Feature
from .jobs import Jobs
from .market import Market
from .membership import Membership
from .turn import Kit

FEATURE = Feature("jobs", services=[Market, Membership, Kit, Jobs])

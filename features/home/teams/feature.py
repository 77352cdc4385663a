"""What this feature adds to a node."""

from ...contract import Feature
from .links import TeamLinks
from .teams import Teams

FEATURE = Feature("teams", services=[Teams, TeamLinks])

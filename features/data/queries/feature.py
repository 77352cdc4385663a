"""What this feature adds to a node."""

from ...contract import Feature
from .declared import DECLARATIONS, Declarations
from .projections import Projections

FEATURE = Feature(
    "queries",
    events=[DECLARATIONS],
    projections=[Declarations],
    services=[Projections],
    tag="projections",
)

"""What this feature adds to a node."""

from ...contract import Feature
from .documents import Documents
from .repairs import LACKING

FEATURE = Feature("documents", events=[LACKING], services=[Documents])

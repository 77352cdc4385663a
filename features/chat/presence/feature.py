"""What this feature adds to a node."""

from ...contract import Feature
from .presence import Presence, Statuses

FEATURE = Feature("presence", projections=[Statuses], services=[Presence], tag="contacts")

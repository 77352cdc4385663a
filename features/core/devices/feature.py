"""What this feature adds to a node."""

from ...contract import Feature
from .devices import Devices, Own

FEATURE = Feature("devices", projections=[Own], services=[Devices])

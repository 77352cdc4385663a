"""What this feature adds to a node."""

from ...contract import Feature
from .devices import Devices

FEATURE = Feature("devices", services=[Devices])

"""What this feature adds to a node."""

from ...contract import Feature
from .devices import Devices
from .events import DEVICES, OwnDevices

FEATURE = Feature("devices", events=[DEVICES], projections=[OwnDevices], services=[Devices])

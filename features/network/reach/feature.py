"""What this feature adds to a node."""

from ...contract import Feature
from .directory import DhtDirectory
from .fleet import Fleet
from .lan import Lan
from .pairing import Pairings
from .reach import Reach
from .settings import SettingsFile

FEATURE = Feature(
    "reach", services=[SettingsFile, Lan, DhtDirectory, Reach, Pairings, Fleet], tag="network"
)

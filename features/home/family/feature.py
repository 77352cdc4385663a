"""What this feature adds to a node."""

from ...contract import Feature
from .alerts import Alerts
from .family import FAMILY_CHAT, Family
from .threads import Threads

FEATURE = Feature(
    "family", events=[FAMILY_CHAT], services=[Threads, Family, Alerts], tag="household"
)

"""What this feature adds to a node."""

from ...features.contract import Feature
from .kiosk import Kiosk

FEATURE = Feature("kiosk", services=[Kiosk], tag="teams")

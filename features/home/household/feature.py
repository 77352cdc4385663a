"""What this feature adds to a node."""

from ...contract import Feature
from .alerts import Alerts
from .family import Family
from .phones import Phones
from .push import Push
from .threads import Threads

FEATURE = Feature("household", services=[Phones, Threads, Family, Push, Alerts])

"""What this feature adds to a node."""

from ...contract import Feature
from .phones import Phones
from .push import Push

FEATURE = Feature("phones", services=[Phones, Push], tag="household")

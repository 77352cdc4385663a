"""What this feature adds to a node."""

from ...contract import Feature
from .contacts import Contacts

FEATURE = Feature("contacts", services=[Contacts])

"""What this feature adds to a node."""

from ...contract import Feature
from .contacts import Contacts
from .events import ContactBook, Greetings

FEATURE = Feature("contacts", projections=[ContactBook, Greetings], services=[Contacts])

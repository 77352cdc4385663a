"""What this feature adds to a node."""

from ...contract import Feature
from .contacts import Contacts
from .events import CONTACT_EVENTS, ContactBook
from .greetings import GREETING_EVENTS, Greetings

FEATURE = Feature(
    "contacts",
    events=[CONTACT_EVENTS, GREETING_EVENTS],
    projections=[ContactBook, Greetings],
    services=[Contacts],
)

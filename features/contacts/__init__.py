"""Who is known, how far each is trusted, and how two owners become contacts."""

from .contacts import Contacts, PeerName
from .events import CONTACTS, Card, Trust, awaits_decision, has_greeted, trust_in
from .people import SELF, Contact, People, fold

__all__ = [
    "CONTACTS",
    "SELF",
    "Card",
    "Contact",
    "Contacts",
    "PeerName",
    "People",
    "Trust",
    "awaits_decision",
    "fold",
    "has_greeted",
    "trust_in",
]

"""Who is known, how far each is trusted, and how two owners become contacts."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .contacts import Contacts
    from .events import CONTACTS, Card, awaits_decision, has_greeted, trust_in
    from .people import People, fold
    from .values import SELF, Contact, PeerName, Trust

__getattr__ = lazily(__name__, "values", "events", "people", "contacts")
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

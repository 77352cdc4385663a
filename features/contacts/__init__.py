"""Who is known, how far each is trusted, and how two owners become contacts."""

from .access import Access, Credential
from .contacts import INVITE_SECONDS, Contacts, Invitation, PeerName
from .events import CONTACTS, Trust, awaits_decision, trust_in
from .people import SELF, Contact, People

__all__ = [
    "CONTACTS",
    "INVITE_SECONDS",
    "SELF",
    "Access",
    "Contact",
    "Contacts",
    "Credential",
    "Invitation",
    "PeerName",
    "People",
    "Trust",
    "awaits_decision",
    "trust_in",
]

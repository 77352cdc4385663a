"""Who is known, how far each is trusted, and how two owners become contacts."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .contacts import Contacts
    from .events import CONTACTS, GREETINGS, awaits_decision, has_greeted, record_in, referral
    from .feature import FEATURE
    from .people import People, fold
    from .records import Card, Issued, Record
    from .values import SELF, Contact, PeerName, Rule, Trust
else:
    __getattr__ = lazily(__name__)

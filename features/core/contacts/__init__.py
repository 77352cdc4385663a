"""Who is known, how far each is trusted, and how two owners become contacts."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .contacts import FEATURE, Contacts
    from .events import (
        CONTACTS,
        FLEET,
        FleetGrant,
        Grant,
        RosterGrants,
        RosterVersion,
        Withdrawal,
        contact_post,
        editions_in,
        invites_in,
        joined_in,
        record_in,
        referral,
        team_links_in,
    )
    from .greetings import GREETINGS, Hello, awaits_decision, greeting, has_greeted
    from .people import People, fold, parting, with_aliases
    from .records import ID_LENGTH, Card, Change, IssuedInvite, Record
    from .values import SELF, Contact, PeerName, Rule, Trust
else:
    __getattr__ = lazily(__name__)

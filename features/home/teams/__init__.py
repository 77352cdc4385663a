"""Onboarding many at once: links for many uses, and signed rosters."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .links import TeamLinks
    from .teams import Teams
    from .values import (
        KIOSK_AT,
        KIOSK_INVITES,
        KIOSK_SECONDS,
        MAX_LIST_BYTES,
        MAX_USES,
        ImportedRoster,
        KioskState,
        NewTeamLink,
        RosterPreview,
        Signed,
        Team,
        TeamLink,
        TeamMember,
    )
else:
    __getattr__ = lazily(__name__)

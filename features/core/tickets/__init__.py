"""The secret in an invite, a room's link or a device's link."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .tickets import (
        IssuedTicket,
        Ticket,
        check_fresh,
        digest_of,
        has_expired,
        invitation,
        issue,
        issue_link,
        now_of,
        redeem,
    )
    from .values import WEEK_SECONDS, Advertise, ExpiresIn, Invitation, Login
else:
    __getattr__ = lazily(__name__)

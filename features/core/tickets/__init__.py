"""The secret in an invite, or a room's, device's or mailbox's link."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .tickets import (
        IssuedTicket,
        Ticket,
        check_fresh,
        digest_of,
        has_expired,
        issue_link,
        now_of,
        redeem,
    )
    from .values import WEEK_SECONDS, Advertise, ExpiresIn, Invitation, Login
else:
    __getattr__ = lazily(__name__)

"""The secret in an invite, a room's link or a device's link. Only its hash is ever stored."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from ....base.errors import Invalid
from ....crypto import DOMAIN, Invite, Link
from ....crypto.links import TICKET_BYTES
from ....store import Store
from .values import Invitation

_MAX_SECONDS = 365 * 24 * 3600

Ticket = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


def digest_of(ticket: bytes) -> str:
    return hashlib.sha256(DOMAIN + b"ticket\0" + ticket).hexdigest()


def now_of(store: Store) -> int:
    return store.now_ns() // 10**9


def issue(store: Store, expires_in: int) -> Invite:
    if not 0 < expires_in <= _MAX_SECONDS:
        raise Invalid("a link lasts from a second to a year")
    return Invite(secrets.token_bytes(TICKET_BYTES), now_of(store) + expires_in)


def has_expired(store: Store, made: int, expires: int) -> bool:
    """A link that was made with the clock ahead must not last until that date comes."""
    return not 2 * made - expires <= now_of(store) < expires


def check_fresh(invite: Invite, now: int) -> Invite:
    if invite.expires <= now:
        day = datetime.fromtimestamp(invite.expires, UTC)
        raise Invalid(f"this link expired on {day:%Y-%m-%d %H:%M} UTC: ask for a new one")
    return invite


def invitation(link: Link, invite: Invite) -> Invitation:
    return Invitation(link=str(link), expires_at=datetime.fromtimestamp(invite.expires, UTC))

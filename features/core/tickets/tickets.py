"""The secret in an invite, or a room's, device's or mailbox's link. Only its hash is stored."""

import hashlib
import secrets
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal, Protocol, TypeVar

from pydantic import Field

from ....base.errors import Invalid
from ....crypto import DOMAIN, Invite, Link
from ....crypto.links import TICKET_BYTES
from ....store import Store
from ...contract import Digest, Moment, Value
from .values import Invitation

_MAX_SECONDS = 365 * 24 * 3600

Ticket = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class IssuedTicket(Value):
    """What the device that made a link stores of its ticket. Each kind of link adds to it."""

    digest: Digest
    made: Moment = 0
    expires: Moment


class _Dated(Protocol):
    @property
    def made(self) -> int: ...
    @property
    def expires(self) -> int: ...


T = TypeVar("T", bound=_Dated)
Refusal = TypeVar("Refusal", bound=str)


def digest_of(ticket: bytes) -> str:
    return hashlib.sha256(DOMAIN + b"ticket\0" + ticket).hexdigest()


def now_of(store: Store) -> int:
    return store.now_ns() // 10**9


def has_expired(store: Store, made: int, expires: int) -> bool:
    """A link that was made with the clock ahead must not last until that date comes."""
    return not 2 * made - expires <= now_of(store) < expires


def check_fresh(invite: Invite, now: int) -> Invite:
    if invite.expires <= now:
        day = datetime.fromtimestamp(invite.expires, UTC)
        raise Invalid(f"this link expired on {day:%Y-%m-%d %H:%M} UTC: ask for a new one")
    return invite


def issue_link(
    store: Store, expires_in: int, link_with: Callable[[Invite], Link]
) -> tuple[Invitation, IssuedTicket]:
    """A link with a new ticket, and what must be stored before the link is given out."""
    if not 0 < expires_in <= _MAX_SECONDS:
        raise Invalid("a link lasts from a second to a year")
    made = now_of(store)
    invite = Invite(secrets.token_bytes(TICKET_BYTES), made + expires_in)
    issued = IssuedTicket(digest=digest_of(invite.ticket), made=made, expires=invite.expires)
    expires_at = datetime.fromtimestamp(invite.expires, UTC)
    return Invitation(link=str(link_with(invite)), expires_at=expires_at), issued


def redeem(
    store: Store,
    ticket: bytes,
    find: Callable[[str], T | None],
    refusals: Callable[[T, bool], Mapping[Refusal, object]],
) -> tuple[Refusal | Literal["accepted", "unknown"], T | None]:
    """What presenting a ticket now comes to, and what is stored of it.

    `find` looks up its digest. `refusals` is given what was found and whether that has expired, and
    says of each refusal whether it applies: the first that does is the outcome. So that a ticket is
    never used twice, the caller holds a lock, and stores the use and its effect in one commit.
    """
    if (issued := find(digest_of(ticket))) is None:
        return "unknown", None
    is_over = has_expired(store, issued.made, issued.expires)
    for refusal, applies in refusals(issued, is_over).items():
        if applies:
            return refusal, issued
    return "accepted", issued

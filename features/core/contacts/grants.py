"""Contacts that a roster, a team's link or a fleet's token makes.

They lie beneath the owner's own records, which they never change. So taking a grant away leaves
just what the owner decided, in whichever order their devices did the two.
"""

from typing import Literal

from ....store import View
from ...contract import Address, Digest, Moment, Table, Value
from .records import Card, IssuedInvite, Record
from .values import Trust

FLEET = "fleet"  # the source of all the grants that a fleet's token makes


class Grant(Value):
    """Makes one owner a direct contact, unless this owner has decided otherwise."""

    address: Address
    name: str = ""
    alias: str | None = None
    card: Card | None = None


class StoredGrant(Grant):
    """A grant, with what made it."""

    source: str  # the id of a roster or of a link
    listed: int = 0  # how many that roster has


class RosterVersion(Value):
    """One version of a roster, as this owner stands to it."""

    id: str
    name: str
    signer: Address
    device: Address
    version: int
    signed_at: Moment
    # Rises when a version is displaced because the device that signed it was revoked.
    epoch: int
    size: int
    state: Literal["member", "unlisted", "left"]

    @property
    def rank(self) -> tuple[int, int, int]:
        return self.epoch, self.version, self.signed_at


class RosterGrants(Value):
    """All that a roster grants, in the place of what it granted before."""

    edition: RosterVersion
    grants: list[Grant]


class Use(Value):
    """Someone has joined by a team's link."""

    digest: Digest
    grant: Grant


class Withdrawal(Value):
    """Revokes a team's link."""

    digest: Digest
    removes: bool  # those who joined by the link


class FleetGrant(Value):
    """A grant to one who has shown the fleet's token."""

    grant: Grant | None  # None undoes them all


INVITES = Table("invites", IssuedInvite)  # by digest
JOINED = Table("joined", str)  # the addresses that have used a team's link, by digest and address
# By address and source.
GRANTS = Table("grants", StoredGrant, indexes={"source": lambda grant: grant.source})
EDITIONS = Table("editions", RosterVersion)  # by roster


def _put(view: View, grant: Grant, source: str, listed: int = 0) -> None:
    GRANTS(view)[grant.address, source] = StoredGrant(**dict(grant), source=source, listed=listed)


def _clear(view: View, source: str) -> None:
    for key, _ in [*GRANTS(view).items(source, index="source")]:
        GRANTS(view).discard(key)


def apply_roll(roll: RosterGrants, view: View) -> None:
    edition, before = roll.edition, EDITIONS(view).get(roll.edition.id)
    if before and before.rank > edition.rank:
        return
    EDITIONS(view)[edition.id] = edition
    _clear(view, edition.id)
    for grant in roll.grants:
        _put(view, grant, edition.id, edition.size)


def apply_bond(bond: FleetGrant, view: View) -> None:
    if bond.grant:
        _put(view, bond.grant, FLEET)
    else:
        _clear(view, FLEET)


def apply_use(use: Use, view: View) -> None:
    issued, address = INVITES(view)[use.digest], use.grant.address
    if (use.digest, address) in JOINED(view):
        return
    JOINED(view)[use.digest, address] = address
    last = address if issued.used + 1 >= issued.uses else None
    change = {"used": issued.used + 1, "used_by": issued.used_by or last}
    INVITES(view)[use.digest] = issued.model_copy(update=change)
    # The device that decided may not have heard yet of a revocation made on another.
    if not issued.emptied:
        _put(view, use.grant, issued.id)


def apply_withdrawal(withdrawal: Withdrawal, owner: str, view: View) -> None:
    issued = INVITES(view)[withdrawal.digest]
    emptied = issued.emptied or withdrawal.removes
    change = {"revoked": True, "emptied": emptied, "used_by": issued.used_by or owner}
    INVITES(view)[issued.digest] = issued.model_copy(update=change)
    if emptied:
        _clear(view, issued.id)


def beneath(own: Record, grants: list[StoredGrant]) -> Record:
    """The owner's record, with what it leaves open filled in."""
    if not grants:
        return own
    filled: dict[str, object] = {
        "card": own.card or next((each.card for each in grants if each.card), None)
    }
    if not own.decided:
        filled["trust"] = Trust.DIRECT
        if "alias" not in own.model_fields_set:
            filled["alias"] = next((each.alias for each in grants if each.alias), None)
    return own.model_copy(update=filled)

"""Contacts that a roster, a team's link or a fleet's token makes.

They lie beneath the owner's own records, which they never change. So taking a grant away leaves
just what the owner decided, in whichever order their devices did the two.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from ....store import View
from ...contract import Address, Digest, Moment, Value
from .records import Card, Issued, Record
from .values import Trust

# Rows of the book. An address and a source each have a fixed length.
INVITE = b"i"  # digest
JOINED = b"j"  # digest, address
GRANT = b"t"  # address, source
GRANTED = b"s"  # source, address
EDITION = b"v"  # source

FLEET = "fleet"  # the source of all bonds, which is the start of no id


class Grant(Value):
    address: Address
    name: str = ""
    alias: str | None = None
    card: Card | None = None


class Held(Grant):
    source: str  # the id of a roster or of a link
    listed: int = 0  # how many that roster has


class Edition(Value):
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


class Roll(Value):
    """All that a roster grants, in the place of what it granted before."""

    edition: Edition
    grants: list[Grant]


class Use(Value):
    digest: Digest
    grant: Grant


class Withdrawal(Value):
    digest: Digest
    removes: bool  # those who joined by the link


class Bond(Value):
    grant: Grant | None  # None undoes them all


def _put(view: View, held: Held) -> None:
    address, source = held.address.encode(), held.source.encode()
    view.put(GRANT + address + source, held.model_dump_json().encode())
    view.put(GRANTED + source + address, b"1")


def _clear(view: View, source: str) -> None:
    prefix = GRANTED + source.encode()
    for key in list(view.keys(prefix)):
        view.delete(key)
        view.delete(GRANT + key.removeprefix(prefix) + source.encode())


def apply_roll(roll: Roll, view: View) -> None:
    edition = roll.edition
    row = view.get(key := EDITION + edition.id.encode())
    if row and Edition.model_validate_json(row).rank > edition.rank:
        return
    view.put(key, edition.model_dump_json().encode())
    _clear(view, edition.id)
    for grant in roll.grants:
        _put(view, Held(**dict(grant), source=edition.id, listed=edition.size))


def apply_bond(bond: Bond, view: View) -> None:
    if bond.grant:
        _put(view, Held(**dict(bond.grant), source=FLEET))
    else:
        _clear(view, FLEET)


def _invite(view: View, digest: str) -> Issued:
    return Issued.model_validate_json(view.get(INVITE + digest.encode()) or b"")


def _change(view: View, issued: Issued, **fields: object) -> None:
    changed = issued.model_copy(update=fields)
    view.put(INVITE + issued.digest.encode(), changed.model_dump_json().encode())


def apply_use(use: Use, view: View) -> None:
    issued, address = _invite(view, use.digest), use.grant.address
    if view.get(key := JOINED + (use.digest + address).encode()):
        return
    view.put(key, b"1")
    last = address if issued.used + 1 >= issued.uses else None
    _change(view, issued, used=issued.used + 1, used_by=issued.used_by or last)
    # The device that decided may not have heard yet of a revocation made on another.
    if not issued.emptied:
        _put(view, Held(**dict(use.grant), source=issued.id))


def apply_withdrawal(withdrawal: Withdrawal, owner: str, view: View) -> None:
    issued = _invite(view, withdrawal.digest)
    emptied = issued.emptied or withdrawal.removes
    _change(view, issued, revoked=True, emptied=emptied, used_by=issued.used_by or owner)
    if emptied:
        _clear(view, issued.id)


def by_address(rows: Iterable[tuple[bytes, bytes]]) -> dict[str, list[Held]]:
    found: dict[str, list[Held]] = defaultdict(list)
    for _, row in rows:
        held = Held.model_validate_json(row)
        found[held.address].append(held)
    return dict(found)


def beneath(own: Record, grants: list[Held]) -> Record:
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

"""What the contact book keeps of a peer and of an invite."""

from typing import Self

from pydantic import Field

from ....crypto import Link, to_did
from ...contract import Address, Value
from ..tickets import IssuedTicket, Ticket
from .values import Rule, Trust

ID_LENGTH = 16


class Card(Value):
    """Where one of a peer's devices can be reached, and the ticket to show it."""

    device: Address
    name: str
    endpoints: tuple[str, ...]
    ticket: Ticket | None

    @classmethod
    def of(cls, link: Link, ticket: str | None = None) -> Self:
        device = to_did(link.certificate.device)
        return cls(device=device, name=link.name, endpoints=link.endpoints, ticket=ticket)


class Record(Value):
    """What the owner has decided about one peer."""

    address: Address
    trust: Trust = Trust.PUBLIC
    alias: str | None = None
    card: Card | None = None
    introduced_by: Address | None = None
    rules: dict[str, Rule] = Field(default_factory=dict[str, Rule])
    # Whether the owner chose the tier. The book works that out.
    decided: bool = False
    # How often they were blocked or unblocked, also worked out. More events never make it fewer.
    turns: int = 0


class Change(Record):
    """An event that sets just the fields that it has, and so keeps another device's changes."""

    rule: str | None = None  # the only one of `rules` that it sets or removes
    is_default: bool = False  # its alias gives way to one that is there

    def applied_to(self, record: Record) -> Record:
        fields = {
            name: getattr(self, name) for name in self.model_fields_set & {*Record.model_fields}
        }
        if self.rule is not None:
            others = {name: rule for name, rule in record.rules.items() if name != self.rule}
            fields["rules"] = others | {n: r for n, r in self.rules.items() if n == self.rule}
        if self.is_default and record.alias:
            fields["alias"] = record.alias
        fields["decided"] = record.decided or "trust" in fields
        is_blocked = fields.get("trust", record.trust) is Trust.BLOCKED
        fields["turns"] = record.turns + (is_blocked != (record.trust is Trust.BLOCKED))
        return record.model_copy(update=fields)


class IssuedInvite(IssuedTicket):
    """An invite, or a team's link."""

    # None while it can be used. Then its last user, or the owner who revoked it.
    used_by: str | None = None
    # The rest is of a team's links, which alone have a label.
    label: str | None = None
    kiosk: bool = False
    uses: int = 1
    used: int = 0
    revoked: bool = False
    emptied: bool = False

    @property
    def id(self) -> str:
        return self.digest[:ID_LENGTH]

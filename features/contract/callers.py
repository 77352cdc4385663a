"""Who may call an operation over HTTP, and who is calling it."""

from enum import Flag, auto
from typing import NamedTuple


class Callers(Flag):
    """Kinds of caller, joined with `|`. A route refuses every kind that it does not name."""

    HOST = auto()  # the owner, on the node's own machine
    PHONE = auto()  # the owner, on a paired phone
    MEMBER = auto()  # a member of the family, on their phone
    AGENT = auto()  # an agent, which reaches only its own view of the node
    NOBODY = auto()  # a caller with no token or session


HOST, PHONE, MEMBER, AGENT = Callers.HOST, Callers.PHONE, Callers.MEMBER, Callers.AGENT
OWNER = HOST | PHONE
# Stands for the owner where a member's id would.
OWNER_ID = "owner"


class Visitor(NamedTuple):
    """The person who makes a request. By default that is the owner, on the node's own machine."""

    person: str = OWNER_ID
    phone: str | None = None
    # A member's key comes with each request, and is never on disk. The owner needs none, since the
    # self channel hides their threads as it does all else of theirs.
    key: bytes = bytes(32)

    @property
    def is_owner(self) -> bool:
        return self.person == OWNER_ID


AT_THE_HOST = Visitor()

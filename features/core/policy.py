"""The one function that every incoming request passes: signature, tier, permission, replay."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import Literal, NamedTuple

from .contacts import Record, Rule, Trust

# How many acts of agents and tools may follow from one act of a person.
MAX_HOPS = 16


class Action(StrEnum):
    """What a peer asks to do."""

    PUBLIC = "public"  # connect, ask to be a contact, and read public things
    FRIENDS = "friends"  # read friends' things
    PRIVATE = "private"
    MESSAGE = "message"
    CALL = "call"  # a tool, or give a task
    COMMENT = "comment"  # on a post, or star it
    SEARCH = "search"  # what they may read of the owner's pages and notes


class Verdict(StrEnum):
    """What becomes of a request."""

    ALLOW = "allow"
    ASK = "ask"  # it waits for the owner's approval
    REQUEST = "request"  # it is part of a stranger's request to be a contact
    DENY = "deny"


_ALLOW, _ASK, _REQUEST, _DENY = Verdict
# In the order of `Action`.
_TIERS = {
    Trust.BLOCKED: (_DENY, _DENY, _DENY, _DENY, _DENY, _DENY, _DENY),
    Trust.PUBLIC: (_ALLOW, _DENY, _DENY, _REQUEST, _DENY, _REQUEST, _DENY),
    Trust.REFERRED: (_ALLOW, _ALLOW, _DENY, _ASK, _ASK, _ALLOW, _ALLOW),
    Trust.DIRECT: (_ALLOW, _ALLOW, _DENY, _ALLOW, _ALLOW, _ALLOW, _ALLOW),
}


class Incoming(NamedTuple):
    """All that is known of a request when it is decided."""

    action: Action
    tier: Trust
    rules: Mapping[str, Rule] = MappingProxyType({})  # the owner's overrides for this peer
    signed: bool = True  # by a device that is not revoked
    tool: str | None = None
    # The tool's own terms for this peer, or None if there is no such tool.
    offer: Rule | None = "allow"
    approved: bool | None = None  # the owner's answer, if there is one
    repeated: bool = False
    expired: bool = False
    hops: int = 0


class Decision(NamedTuple):
    """A verdict, with the reason for a denial."""

    verdict: Verdict
    # The check that denied it.
    cause: (
        Literal["signature", "tier", "rule", "offer", "owner", "repeated", "expired", "hops"] | None
    ) = None


def decide(request: Incoming) -> Decision:
    if not request.signed:
        return Decision(_DENY, "signature")

    found = _TIERS[request.tier][[*Action].index(request.action)]
    for_tool = request.rules.get(f"call:{request.tool}") if request.tool else None
    rule = for_tool or request.rules.get(request.action)
    if request.tier is Trust.BLOCKED or (found is _DENY and rule is None):
        return Decision(_DENY, "tier")

    found = Verdict(rule or found)
    if found is _DENY:
        return Decision(_DENY, "rule")
    # A rule for this peer and this tool is more particular than the tool's terms.
    if request.offer is None or (request.offer == "deny" and not for_tool):
        return Decision(_DENY, "offer")
    if request.offer == "ask" and not for_tool:
        found = _ASK
    if request.approved is False:
        return Decision(_DENY, "owner")
    if request.approved and found is _ASK:
        found = _ALLOW

    if request.repeated:
        return Decision(_DENY, "repeated")
    if request.expired:
        return Decision(_DENY, "expired")
    return Decision(_DENY, "hops") if request.hops > MAX_HOPS else Decision(found)


def verdict(peer: Record, action: Action) -> Verdict:
    return decide(Incoming(action, peer.trust, peer.rules)).verdict


def allows(peer: Record, action: Action) -> bool:
    return verdict(peer, action) is _ALLOW


def is_heard(peer: Record) -> bool:
    """Whether the owner or a contact has let them be more than a stranger."""
    is_lifted = any(rule != "deny" for rule in peer.rules.values())
    return peer.trust is not Trust.BLOCKED and (peer.trust is not Trust.PUBLIC or is_lifted)

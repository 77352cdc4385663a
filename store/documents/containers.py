"""Maps, lists and texts that two members can each create, and that are then one (rule 16).

Such a container is made by a change of its own, whose every byte follows from where it is: its
parent, key and type, and the deleted container that was there before. Whoever makes it makes the
same change. It belongs to nobody, and is in the document when a member's change depends on it.
"""

import hashlib
from collections.abc import Sequence

from ...base import cbor
from ...crypto import DOMAIN
from ...ext import Change
from .changes import Action, Operation, OpId, encode

# A member's actors are longer, so the two can never be taken for each other.
ACTOR_BYTES = 32


def is_container(change: Change) -> bool:
    return len(change.actor) == ACTOR_BYTES


def container(parent: OpId, key: str, action: int, deps: Sequence[bytes], start: int) -> bytes:
    """`deps` are the changes that made its parent and its forerunner."""
    named = DOMAIN + b"container\0" + cbor.encode([parent, key, int(action), sorted(deps)])
    actor = hashlib.sha256(named).digest()[:ACTOR_BYTES]
    return encode(deps, actor, 1, start, [Operation(parent, key, False, action)])


def is_genuine(change: Change) -> bool:
    match change.operations() if change.length == 1 else ():
        case [(parent, str(key), _, Action.MAP | Action.LIST | Action.TEXT as action, _, _)]:
            return change.raw == container(parent, key, action, change.deps, change.start)
        case _:
            return False

"""Keeping former friends out, in a home that is older than their removal.

A disk that is put back has lost what it later wrote in `self`. But friends still hold the keys to
its later posts, and those show who was left out.
"""

from ...crypto import to_did
from ...store import Post, Store
from ...store.channels import CERTIFICATES, KEYS
from ...store.resealing import Resealing
from ...store.takeover import TAKEOVERS
from ..contract import Feature, Service, reacts_to
from .audit import AuditTrail
from .contacts import Change, contact_post
from .resealing import Resealer


class LostRemovals(Service):
    """Writes the rule `friends deny` for each of them, once, so that the owner can lift it."""

    def __init__(self, store: Store, audit: AuditTrail, resealer: Resealer) -> None:
        self._store, self._audit, self._resealer = store, audit, resealer

    @reacts_to(KEYS, CERTIFICATES, TAKEOVERS)
    async def _deny_again(self, _: object) -> None:
        store, posts = self._store, list[Post]()
        for device in store.replaced:
            with store.read() as snapshot:
                resealing = Resealing(snapshot, store.logs, store.me, ())
                dropped = resealing.dropped_by([device], self._resealer.friends(snapshot))
            for peer in sorted(dropped):
                rule = Change(address=peer, rules={"friends": "deny"}, rule="friends")
                once = f"dropped by {to_did(device)}"
                posts.append(
                    contact_post(store.me, rule)._replace(idempotency_key=f"{peer} {once}")
                )
                posts.append(self._audit.post("friend.denied", peer=peer, once=once))
        await store.write(*posts)


FEATURE = Feature("lost_removals", services=[LostRemovals])

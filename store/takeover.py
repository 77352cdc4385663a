"""Which device has the duties of which.

A device's duties are what only one machine may do: serving its phones and vault, and running its
agents, tools and jobs. Holding a copy of its keys gives none of them. They pass only by a claim,
which all of the owner's devices see, so two machines never both keep them. Like a revocation, it is
in the public channel: contacts and mailboxes pass that on between devices that never meet. It names
only two keys whose certificates are there too.
"""

from collections.abc import Collection, Mapping

from ..crypto import from_did, to_did
from .channels import Channel, Post
from .log import Logs
from .succession import Succession

TAKEOVERS = "kith.takeovers"


class Takeovers:
    """The newest claim on each device, and what follows from those for this home."""

    def __init__(self, logs: Logs, succession: Succession) -> None:
        self._logs, self._succession = logs, succession
        self._channel = Channel.public(succession.device.certificate.address)
        self._claims: Mapping[str, str] = {}
        # The keys that came here by a copy or a backup, and so may still be in use elsewhere.
        self.brought: Collection[str] = ()
        # Of those, the ones whose duties an earlier release gave to this home with no claim, and
        # the sizes of their logs then. One whose log has grown since is still in use.
        self.inherited: Mapping[str, int] = {}
        # This very home's earlier keys, of which it no longer has the secrets.
        self.lost: Collection[str] = ()

    def place(
        self, brought: Collection[str], inherited: Mapping[str, int], lost: Collection[str]
    ) -> None:
        """Say how this home came by its former keys. The logs cannot tell."""
        self.brought, self.inherited, self.lost = brought, inherited, lost

    def load(self, claims: Mapping[str, str]) -> None:
        """Say which device has claimed each. A feature folds the claims."""
        self._claims = claims

    @property
    def _own(self) -> str:
        return to_did(self._logs.own)

    @property
    def _former(self) -> list[str]:
        held = (to_did(key.public) for key in self._succession.device.former_keys)
        return [*dict.fromkeys([*held, *sorted({*self.lost, *self.brought} - {self._own})])]

    @property
    def outdated(self) -> set[bytes]:
        """The former keys that may have signed more than this home still holds."""
        return {from_did(device) for device in self._former if device not in self.lost}

    @property
    def unclaimed(self) -> list[str]:
        """The keys that this very home retired. Their duties stay here, unclaimed so far."""
        return [d for d in self._former if d not in self._claims and d not in self.brought]

    def holder(self, device: str) -> str:
        """The device that now has this one's duties."""
        seen = set[str]()
        # Two that took over from each other while apart make a ring.
        while device in self._claims and device not in seen:
            seen.add(device)
            device = self._claims[device]
        return self._own if device in self.unclaimed or self._is_inherited(device) else device

    def _is_inherited(self, device: str) -> bool:
        if device not in self.inherited:
            return False
        latest = self._logs.latest.get(from_did(device))
        return not latest or latest.size <= self.inherited[device]

    @property
    def is_replaced(self) -> bool:
        """Whether another has taken over from the key that this home still signs with."""
        return self._own in self._claims

    @property
    def standing_by(self) -> list[str]:
        """The other devices that have the duties of those that this home was."""
        return sorted({*map(self.holder, self._former)} - {self._own})

    def claim(self, device: str) -> Post:
        return Post(self._channel, TAKEOVERS, "claim", {"device": device, "by": self._own})

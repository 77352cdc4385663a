"""What replication is told about who may have what."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from ..store.log import UNLIMITED, Batch, LogReader, Quota, Run


class Peer(NamedTuple):
    """A device that proved its key, and what it said of itself. Only the policy reads that."""

    device: bytes
    credential: bytes = b""


class Standing(Enum):
    """How welcome a peer is to connect."""

    REFUSED = auto()
    GUEST = auto()  # may be disconnected to make room for another guest
    FRIEND = auto()


class Policy(ABC):
    """Call `Replicator.reconsider` whenever an answer may have changed."""

    @abstractmethod
    def standing(self, peer: Peer) -> Standing: ...

    @abstractmethod
    def shares(self, peer: Peer, run: Run) -> bool:
        """Whether the run may travel to and from the peer."""

    def keeps(self, peer: Peer, run: Run) -> bool:
        """Whether a run that a connection shares may stay shared."""
        return self.shares(peer, run)

    def candidates(self, peer: Peer, logs: LogReader) -> Iterable[Run]:
        """Held runs, among them all that are shared with the peer."""
        return logs.heads

    def is_candidate(self, peer: Peer, run: Run) -> bool:
        """Whether a held run is among the `candidates`."""
        return True

    def audience(self, run: Run) -> Iterable[bytes] | None:
        """Devices, among them all that the run is shared with. None has every peer asked."""
        return None

    def quota(self, peer: Peer, run: Run) -> Quota:
        """How large the peer may make the run here."""
        return Quota()

    def ceiling(self, peer: Peer, run: Run) -> int:
        """How many of the run's entries the peer is served."""
        return UNLIMITED

    def heard(self, peer: Peer, run: Run, count: int) -> None:  # noqa: B027
        """The peer says that it holds this many entries of a shared run."""

    def overheard(self, peer: Peer, run: Run) -> None:  # noqa: B027
        """The peer has stated a run, which need not be shared with it."""

    def vet(self, peer: Peer, batch: Batch) -> None:  # noqa: B027
        """A last look at a verified batch. Raise a KithError to refuse it."""

    def last_word(self, peer: Peer) -> tuple[str, bytes] | None:
        """A question's topic and body, for a caller who is refused. No answer is read."""
        return None

    def credential(self, device: bytes) -> bytes:
        """What to say of ourselves to that device."""
        return b""


class Share(Policy):
    """A fixed table of the channels that each device belongs to.

    Members may read and add runs in those channels. Anyone may read the `public` runs.
    """

    def __init__(
        self, channels: Mapping[bytes, Collection[bytes]], public: Collection[Run] = ()
    ) -> None:
        self._channels, self._public = channels, public

    def standing(self, peer: Peer) -> Standing:
        if peer.device in self._channels:
            return Standing.FRIEND
        return Standing.GUEST if self._public else Standing.REFUSED

    def shares(self, peer: Peer, run: Run) -> bool:
        return run.channel in self._channels.get(peer.device, ()) or run in self._public

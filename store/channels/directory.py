"""Which owner each device belongs to."""

from ...crypto import Certificate, from_did, to_did
from ..database import Txn

# Events in `self` that carry the certificate from a card, so that a first message can be sealed
# before its recipient has ever connected.
CERTIFICATES = "kith.certificates"


class Directory:
    def __init__(self, txn: Txn) -> None:
        self._authors, self._devices = txn["authors"], txn["devices"]

    def author(self, log: bytes) -> str | None:
        """The owner by the log's own first entry. Nothing else makes its entries count."""
        owner = self._authors.get(log)
        return to_did(owner) if owner else None

    def authors(self) -> dict[bytes, str]:
        return {log: to_did(owner) for log, owner in self._authors.scan()}

    def devices(self, owner: str) -> list[Certificate]:
        return [Certificate.decode(row) for _, row in self._devices.under(from_did(owner)).scan()]

    def owners(self) -> set[str]:
        return {to_did(key[:32]) for key, _ in self._devices.scan()}

    def add(self, certificate: Certificate, *, from_its_log: bool) -> None:
        key = certificate.owner + certificate.device + certificate.box + certificate.recovery
        self._devices.put(key, certificate.encode())
        if from_its_log:
            self._authors.put(certificate.device, certificate.owner)

    def boxes(self, members: tuple[str, ...]) -> list[bytes]:
        """The keys to which a channel of these members is sealed."""
        certificates = [found for member in members for found in self.devices(member)]
        return sorted({key for found in certificates for key in (found.box, found.recovery)})

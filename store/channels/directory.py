"""Which owner each device belongs to, and which devices are revoked."""

from collections.abc import Iterable
from itertools import islice

from ...crypto import Certificate, Revocation, from_did, to_did
from ..database import Txn

# Events in `self` that carry the certificate from a card, so that a first message can be sealed
# before its recipient has ever connected.
CERTIFICATES = "kith.certificates"
MAX_REVOKED = 64


class Directory:
    """The devices' certificates and revocations, as one transaction sees them."""

    def __init__(self, txn: Txn) -> None:
        self._authors, self._devices = txn["authors"], txn["devices"]
        self._revoked = txn["revoked"]

    def author(self, log: bytes) -> str | None:
        """The owner by the log's own first entry. Nothing else makes its entries count."""
        owner = self._authors.get(log)
        return to_did(owner) if owner else None

    def authors(self) -> dict[bytes, str]:
        return {log: to_did(owner) for log, owner in self._authors.scan()}

    def certificates(self, owner: str | None = None) -> list[Certificate]:
        """An owner's or everyone's, revoked or not."""
        rows = self._devices.under(from_did(owner) if owner else b"").scan()
        return [Certificate.decode(row) for _, row in rows]

    def devices(self, owner: str) -> list[Certificate]:
        """Those that are not revoked."""
        return [
            each for each in self.certificates(owner) if not self.is_revoked(owner, each.device)
        ]

    def revoke(self, revocation: Revocation) -> bool:
        """Returns whether it is new."""
        name = revocation.owner + revocation.device
        is_new = self._revoked.get(name + revocation.signature) is None
        self._revoked.put(name, b"")
        self._revoked.put(name + revocation.signature, revocation.cut)
        return is_new

    def is_revoked(self, owner: str, device: bytes) -> bool:
        return self.knows_revoked(from_did(owner) + device)

    def knows_revoked(self, name: bytes) -> bool:
        """A name is the owner's key and the device's."""
        return self._revoked.get(name) is not None

    def revoked(self, owners: Iterable[str]) -> list[bytes]:
        """The names of their revoked devices, up to a number that no honest owner reaches."""
        names: list[bytes] = []
        for owner in sorted(map(from_did, owners)):
            devices = (key for key, _ in self._revoked.under(owner).scan() if len(key) == 32)
            names += [owner + device for device in islice(devices, MAX_REVOKED)]
        return names

    def revocations(self) -> set[tuple[str, bytes]]:
        """Each revoked device, after its owner."""
        return {(to_did(key[:32]), key[32:]) for key, _ in self._revoked.scan() if len(key) == 64}

    def cuts(self, owner: str, device: bytes) -> list[bytes]:
        """Empty unless the device is revoked."""
        return [cut for _, cut in self._revoked.under(from_did(owner) + device).scan()]

    def owners(self) -> set[str]:
        return {to_did(key[:32]) for key, _ in self._devices.scan()}

    def add(self, certificate: Certificate, *, from_its_log: bool) -> None:
        key = certificate.owner + certificate.device + certificate.box + certificate.recovery
        self._devices.put(key, certificate.encode())
        if from_its_log:
            self._authors.put(certificate.device, certificate.owner)

    def boxes(self, members: Iterable[str]) -> list[bytes]:
        """The keys to which a channel of these members is sealed."""
        certificates = [found for member in members for found in self.certificates(member)]
        boxes = {c.box for c in certificates if not self.knows_revoked(c.owner + c.device)}
        return sorted(boxes | {found.recovery for found in certificates})

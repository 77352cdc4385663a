"""What a new device and the one that links it say to each other, over a connection."""

import secrets
from typing import NamedTuple

from ..base import cbor
from ..base.errors import Malformed
from .identity import Application, Certificate, Device, Owner, signing_key
from .links import MAX_NAME, TICKET_BYTES


class Petition(NamedTuple):
    """A new device's request to be linked, with the ticket that allows it."""

    ticket: bytes
    application: Application
    name: str

    def encode(self) -> bytes:
        return cbor.encode([self.ticket, *self.application[1:], self.name])

    @classmethod
    def decode(cls, device: bytes, data: bytes) -> "Petition":
        ticket, box, signature, name = cbor.array(cbor.decode(data), 4)
        application = Application(device, cbor.blob(box, 32), cbor.blob(signature, 64))
        return cls(cbor.blob(ticket, TICKET_BYTES), application, cbor.text(name, MAX_NAME))


def welcome(owner: Owner, certificate: Certificate, *, with_phrase: bool) -> bytes:
    return cbor.encode([certificate.encode(), owner.nonce_key, with_phrase and owner.phrase])


class Applicant:
    """A device that has its keys and no certificate yet. Its secrets never leave it."""

    def __init__(self, sponsor: Certificate) -> None:
        self._seed = secrets.token_bytes(32)
        self.key = signing_key(self._seed)
        self.application = Application.of(self._seed, sponsor.owner, sponsor.recovery)

    def welcomed(self, data: bytes) -> tuple[Device, Owner | None]:
        encoded, nonce_key, phrase = cbor.array(cbor.decode(data), 3)
        certificate = Certificate.decode(cbor.blob(encoded))
        if certificate.device_signature != self.application.signature:
            raise Malformed("the certificate that came is not this device's")
        owner = Owner.from_phrase(cbor.text(phrase, 400)) if phrase else None
        return Device(self._seed, certificate, cbor.blob(nonce_key, 32)), owner

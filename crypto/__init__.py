"""Keys, addresses, certificates, links and sealing. Nothing here touches a disk or a socket."""

from .cipher import decrypt, encrypt
from .did import from_did, is_did, to_did
from .identity import Application, Certificate, Device, Owner, Revocation, signing_key
from .keys import DOMAIN, BoxKey, Purpose, SigningKey, derive, seal, verify
from .links import Invite, Link

__all__ = [
    "DOMAIN",
    "Application",
    "BoxKey",
    "Certificate",
    "Device",
    "Invite",
    "Link",
    "Owner",
    "Purpose",
    "Revocation",
    "SigningKey",
    "decrypt",
    "derive",
    "encrypt",
    "from_did",
    "is_did",
    "seal",
    "signing_key",
    "to_did",
    "verify",
]

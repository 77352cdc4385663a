"""A team's roster as a signed file. A device signs it, and its certificate names the owner."""

import base64
from dataclasses import dataclass

from ..base import cbor
from ..base.errors import Invalid, Malformed, NewerFormat, TooLarge, check_version
from .identity import Certificate, Device
from .keys import Purpose, verify
from .links import MAX_NAME, parse_endpoints

VERSION = 1
MAX_MEMBERS = 1024
# What a member keeps of it is one event, and must fit in a body.
MAX_SIGNED_BYTES = 640 << 10
_MAX_TEXT = 2 * MAX_SIGNED_BYTES
HEADING = "kithmesh-roster"
_SIGNATURE_BYTES = 64


@dataclass(frozen=True)
class Listed:
    """One member of a team's roster."""

    owner: bytes
    name: str
    certificate: Certificate | None = None
    endpoints: tuple[str, ...] = ()


@dataclass(frozen=True)
class TeamRoster:
    """One version of a team's list of members, which its signer vouches for."""

    signer: Certificate
    name: str
    version: int
    signed_at: int  # Unix seconds
    members: tuple[Listed, ...]

    def signed_by(self, device: Device) -> str:
        members = [
            [each.owner, each.name, each.certificate and each.certificate.encode(), each.endpoints]
            for each in self.members
        ]
        rest = cbor.encode([self.name, self.version, self.signed_at, members])
        body = bytes([VERSION]) + cbor.encode([self.signer.encode(), rest])
        if len(body) > MAX_SIGNED_BYTES:
            raise TooLarge(
                f"the roster is past {MAX_SIGNED_BYTES:,} bytes: list some by address alone"
            )
        signed = body + device.key.sign(Purpose.TEAM, body)
        return f"{HEADING}\n{base64.encodebytes(signed).decode()}"

    @staticmethod
    def parse(text: str) -> "TeamRoster":
        """Parse and verify."""
        if len(text) > _MAX_TEXT:
            raise TooLarge("that is too large to be a signed roster: check the file")
        heading, *lines = text.lstrip("\ufeff").split() or [""]
        if heading != HEADING:
            raise Invalid("that is not a signed roster: `kith team sign` makes one of a list")
        try:
            return _decode(base64.b64decode("".join(lines), validate=True))
        except NewerFormat:
            raise
        except (ValueError, Malformed):
            raise Invalid(
                "this roster is forged, changed or cut short, and was ignored: ask for it again"
            ) from None


def _decode(signed: bytes) -> TeamRoster:
    check_version("this roster", int.from_bytes(signed[:1]), VERSION)
    body, signature = signed[:-_SIGNATURE_BYTES], signed[-_SIGNATURE_BYTES:]
    certificate, rest = cbor.array(cbor.decode(body[1:]), 2)
    signer = Certificate.decode(cbor.blob(certificate))
    verify(signer.device, Purpose.TEAM, body, signature)
    name, version, signed_at, rows = cbor.array(cbor.decode(cbor.blob(rest)), 4)
    members = tuple(map(_member, cbor.array(rows, 0, MAX_MEMBERS)))
    if len({each.owner for each in members}) < len(members):
        raise Malformed("a member is listed twice")
    name, version = cbor.text(name, MAX_NAME), cbor.uint(version, 1 << 32)
    return TeamRoster(signer, name, version, cbor.uint(signed_at, 1 << 35), members)


def _member(row: object) -> Listed:
    owner, name, card, endpoints = cbor.array(row, 4)
    certificate = None if card is None else Certificate.decode(cbor.blob(card))
    if certificate and certificate.owner != owner:
        raise Malformed("a member has another's card")
    return Listed(
        cbor.blob(owner, 32), cbor.text(name, MAX_NAME), certificate, parse_endpoints(endpoints)
    )

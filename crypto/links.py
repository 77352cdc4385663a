"""`kith://` links. Each is a card, and all but a card have a secret ticket as well."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import base58

from ..base import cbor
from ..base.errors import Invalid, Malformed, NewerFormat, TooLarge, check_version
from .identity import Certificate

# A link that names no mailbox is still written as version 1.
VERSION = 2
MAX_MAILBOXES = 4
MAX_PASS = 32
MAX_ENDPOINTS = 8
MAX_ENDPOINT = 260
MAX_NAME = 64
TICKET_BYTES = 16
# Base58 takes quadratic time, so length is checked first. The largest link is under half of this.
_MAX_PASTED = 8192
_ROOM = b"\x04"  # the first byte of every room's id
# Mail and chat programs wrap long lines, mark them as quoted, and slip in invisible break points.
_NOISE = re.compile("[\\s>\u00ad\u200b-\u200f\u2060\ufeff]")
_QUOTES = "\"'`<()[].,;\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d"
_LINK = re.compile(r"(?i:kith://(card|invite|room|device|mailbox)/)(.*?)/?")
_COMMANDS = {
    "card": "add",
    "invite": "add",
    "room": "room join",
    "device": "device join",
    "mailbox": "mailbox use",
}


@dataclass(frozen=True)
class Invite:
    """The secret in a link that lets its holder in, and when that expires."""

    ticket: bytes
    expires: int  # Unix seconds


class Lead(NamedTuple):
    """The way to a mailbox."""

    key: bytes
    endpoints: tuple[str, ...]
    pass_: bytes = b""  # shows the mailbox that its bearer was invited, without the ticket


@dataclass(frozen=True)
class Link:
    """A kith:// link: a device's certificate and addresses, perhaps with an invite."""

    certificate: Certificate
    name: str
    endpoints: tuple[str, ...]
    invite: Invite | None = None
    kind: str = "invite"  # what the ticket is for
    room: bytes | None = None  # whose name `name` then is
    mailboxes: tuple[Lead, ...] = ()
    serial: int = 0  # of the roster that named them

    def __str__(self) -> str:
        fields = [self.certificate.encode(), self.name, list(self.endpoints)]
        invite = [self.invite.ticket, self.invite.expires] if self.invite else []
        room = [self.room[1:]] if self.room else []
        leads = [[self.serial, self.mailboxes]] if self.mailboxes and self.kind != "device" else []
        body = cbor.encode([*fields, *invite, *room, *leads])
        code = base58.b58encode_check(bytes([VERSION if leads else 1]) + body)
        return f"kith://{self.kind if self.invite else 'card'}/{code.decode()}"

    @staticmethod
    def parse(pasted: str, *kinds: str) -> "Link":
        """One of these kinds; by default, one that adds a contact."""
        found, kinds = _LINK.fullmatch(unquoted(pasted)), kinds or ("invite", "card")
        if not found:
            starts = " or ".join(f"kith://{kind}/" for kind in kinds)
            raise Invalid(f"that is not a link: it starts with {starts}")
        if (kind := found[1].lower()) not in kinds:
            raise Invalid(f"that link is of another kind: give it to `kith {_COMMANDS[kind]}`")
        try:
            return _decode(base58.b58decode_check(found[2]), kind)
        except NewerFormat:
            raise
        except (ValueError, Malformed):
            raise Invalid("this link is mistyped or cut short: copy all of it again") from None


def unquoted(pasted: str) -> str:
    """A link or an address without what copying it added."""
    if len(pasted) > _MAX_PASTED:
        raise TooLarge("that is too long to be a link: paste only the kith:// part")
    return _NOISE.sub("", pasted).strip(_QUOTES)


def _decode(data: bytes, kind: str) -> Link:
    if has_leads := (version := int.from_bytes(data[:1])) != 1:
        check_version("this link", version, VERSION)
    length = {"card": 3, "room": 6}.get(kind, 5)
    certificate, name, endpoints, *rest = cbor.array(cbor.decode(data[1:]), length + has_leads)
    serial, leads = cbor.array(rest.pop(), 2) if has_leads else (0, list[object]())
    return Link(
        Certificate.decode(cbor.blob(certificate)),
        cbor.text(name, MAX_NAME),
        parse_endpoints(endpoints),
        Invite(cbor.blob(rest[0], TICKET_BYTES), cbor.uint(rest[1], 1 << 35)) if rest else None,
        kind if rest else "invite",
        _ROOM + cbor.blob(rest[2], 31) if kind == "room" else None,
        tuple(map(_lead, cbor.array(leads, int(kind == "mailbox"), MAX_MAILBOXES))),
        cbor.uint(serial),
    )


def _lead(fields: object) -> Lead:
    key, endpoints, pass_ = cbor.array(fields, 3)
    if len(cbor.blob(pass_)) > MAX_PASS:
        raise Malformed("a pass is too long")
    return Lead(cbor.blob(key, 32), parse_endpoints(endpoints), pass_)


def parse_endpoints(value: object) -> tuple[str, ...]:
    return tuple(cbor.text(item, MAX_ENDPOINT) for item in cbor.array(value, 0, MAX_ENDPOINTS))

"""Showing one event to an outsider, with the proof that its author signed it, and nothing else."""

from hashlib import sha256
from typing import NamedTuple

from ..base import cbor
from ..base.errors import Malformed, NotFound, check_version
from ..crypto import Certificate
from .channels import Event, Keyring
from .channels.envelope import read_events
from .channels.keyring import open_only
from .channels.payloads import Form, split
from .log import Run
from .log.forks import Claim, Leaf
from .store import Store

VERSION = 1


class Disclosed(NamedTuple):
    """An event, with the signed claim which proves that it is in its author's log."""

    event: Event
    claim: Claim


def disclose(store: Store, event: Event) -> bytes:
    """For an event of any channel that is encrypted."""
    (entry,) = store.logs.read(Run(event.log, event.channel), event.seq, 1)
    with store.read() as snapshot:
        key_id = split(entry.payload)[1] if entry.payload else b""
        key = Keyring(snapshot.txn).key(event.channel, event.log, key_id)
        certificates = snapshot.directory.certificates(event.author)
    if event.erased or not entry.payload or not key:
        raise NotFound("that was erased, so there is nothing to show")
    certificate = next(each for each in certificates if each.device == event.log)
    *proved, _ = store.logs.prove_inclusion(event.log, entry.position).fields()
    claim = [*proved, Leaf(event.channel, event.seq, entry.erasable, entry.digest)]
    shown = entry.payload, key.key_of_only(entry.payload)
    return cbor.encode([VERSION, certificate.encode(), claim, *shown])


def check(disclosure: bytes) -> Disclosed:
    """Needs no home. It cannot tell whether the device was revoked, or the event erased later."""
    version, *fields = cbor.array(cbor.decode(disclosure), 1, 16)
    check_version("this proof", cbor.uint(version), VERSION)
    certificate, claim, payload, key = cbor.array(fields, 4)
    certificate, claim = Certificate.decode(cbor.blob(certificate)), Claim.from_fields(claim)
    claim.check()
    leaf, log = claim.leaf, claim.checkpoint.log
    if not leaf or leaf.digest != sha256(cbor.blob(payload)).digest() or certificate.device != log:
        raise Malformed("the proof is of another entry")
    if split(payload)[0] not in (Form.ENVELOPE, Form.REPOST):
        raise Malformed("the entry is no event")
    envelope, run = (
        open_only(cbor.blob(key, 32), payload, log, leaf.channel),
        Run(log, leaf.channel),
    )
    (event,) = read_events(run, certificate.address, [envelope], [leaf.seq], erased=False)
    if isinstance(event, str):
        raise Malformed(event)
    return Disclosed(event, claim)

"""An entry of a forked log, posted again by another member for those who hold the other branch.

It comes with its author's signed checkpoint and a proof, so nobody can carry a forgery (rule 14).
"""

import hashlib
from dataclasses import replace

from ...base import cbor
from ...base.errors import Malformed
from ..log import Claim, Leaf, LogReader, Run
from .payloads import Form, header


def carry(logs: LogReader, run: Run, seq: int) -> bytes:
    (entry,) = logs.read(run, seq, 1)
    leaf = Leaf(run.channel, seq, entry.erasable, entry.digest)
    claim = replace(logs.prove_inclusion(run.log, entry.position), leaf=leaf)
    return header(Form.CARRIED) + cbor.encode([claim.fields(), entry.payload])


def carried(channel: bytes, rest: bytes) -> tuple[bytes, int, bytes]:
    """The entry's log, sequence number and payload."""
    fields, payload = cbor.array(cbor.decode(rest), 2)
    claim, digest = Claim.from_fields(fields), hashlib.sha256(cbor.blob(payload)).digest()
    if claim.leaf is None or claim.leaf != (channel, claim.leaf.seq, False, digest):
        raise Malformed("a carried entry is not the one that its proof is for")
    claim.check()
    return claim.checkpoint.log, claim.leaf.seq, payload

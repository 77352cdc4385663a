"""Each parser of others' bytes.

A parser may refuse with a KithError, and the kernel with a ValueError. Anything else is a fault.
"""

import io
from contextlib import suppress

import base58

from kithmesh import ext
from kithmesh.base.errors import KithError
from kithmesh.crypto import Link, Owner
from kithmesh.store import Batch, Run
from kithmesh.store.channels import acts, payloads
from kithmesh.store.channels.carrying import carried
from kithmesh.store.channels.envelope import read_events
from kithmesh.store.channels.keyring import open_grant
from kithmesh.store.channels.payloads import Form
from kithmesh.store.documents.graph import judge
from kithmesh.sync import Bundle, frames

AUTHOR, RUN = Owner(bytes(32)).address, Run(bytes(32), bytes(32))


def frame(data):
    decoded = frames.decode(data)
    assert frames.decode(frames.encode(decoded)) == decoded


def batch(data):
    decoded = Batch.decode(data)
    assert decoded.encode() == data
    with suppress(ValueError):
        assert ext.pack_entries(decoded.span.entries(), 0) == decoded.span.records
    decoded.verify()


def envelope(data):
    for erased in (False, True):
        (event,) = read_events(RUN, AUTHOR, [data], [0], erased=erased)
        if not isinstance(event, str):
            ext.check_body(event.body)
            assert event.time and event.attachments is not None
            assert erased or isinstance(ext.text_in(event.content), str)


def payload(data):
    form, key_id, rest = payloads.split(data)
    {
        Form.ACT: acts.decode,
        Form.ERASURE: payloads.decode_erasure,
        Form.GRANT: lambda rest: open_grant(RUN.channel, key_id, rest, {}),
        Form.CARRIED: lambda rest: carried(RUN.channel, rest),
    }.get(form, bytes)(rest)


def edit(data):
    graph = ext.Graph()
    with suppress(ValueError):
        for change in ext.read_edit(data)[1]:
            if all(dep in graph.nodes for dep in change.deps):
                judge(graph, change)


def link(data):
    # Also under a checksum that fits, which no mutation would find.
    for text in (data.decode(errors="replace"), base58.b58encode_check(data[:600]).decode()):
        for kind in ("card", "invite", "room", "device"):
            with suppress(KithError):
                parsed = Link.parse(f"kith://{kind}/{text}", kind)
                assert Link.parse(str(parsed), kind) == parsed


def bundle(data):
    for _ in Bundle(io.BytesIO(data)).check():
        pass


TARGETS = {each.__name__: each for each in (frame, batch, envelope, payload, edit, link, bundle)}

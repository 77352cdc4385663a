"""The kernel's functions, on entries of 256 bytes."""

import os
from array import array

import pytest

from kithmesh import ext
from kithmesh.store import Event

COUNT = 4096
KEY = LOG = CHANNEL = bytes(32)
HEADER = bytes(18)
PAYLOADS = [os.urandom(256) for _ in range(COUNT)]
BODY = {"text": "word " * 28}
CONTENT = b"\x83\x50" + bytes(16) + ext.encode_json(BODY) + b"\x80"
ENVELOPES = [(n, n, "chat", "", None, None, CONTENT) for n in range(COUNT)]


@pytest.mark.parametrize("path", ext.sha_paths())
def test_payloads_to_root(measure, path):
    records, positions = ext.pack_payloads(PAYLOADS, True, 0), array("Q", range(COUNT)).tobytes()

    def root():
        return ext.climb(LOG, positions, ext.hash_leaves(CHANNEL, 0, records), b"", COUNT)[0]

    expected = root()
    ext.use_sha_path(path)
    try:
        assert measure(root, COUNT) == expected
    finally:
        ext.use_sha_path(ext.sha_paths()[-1])


def test_unpack(measure):
    records = ext.pack_payloads(PAYLOADS, True, 0)
    assert len(measure(lambda: ext.unpack_entries(records, 0, 0), COUNT)) == COUNT


def test_decrypt(measure):
    sealed = ext.encrypt_many(KEY, HEADER, LOG, PAYLOADS)
    assert measure(lambda: ext.decrypt_many(KEY, HEADER, LOG, sealed), COUNT) == PAYLOADS


def test_read_events(measure):
    arguments = Event, ext.write_envelopes(ENVELOPES), range(COUNT), b"", CHANNEL, "", LOG, False
    assert measure(lambda: ext.read_events(*arguments, print), COUNT)[-1].body == BODY

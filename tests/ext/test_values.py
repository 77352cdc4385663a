"""The kernel's CBOR and encryption, against cbor2 and PyNaCl."""

import math

import cbor2
import nacl.bindings
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kithmesh import ext
from kithmesh.base import cbor
from kithmesh.crypto import to_did
from kithmesh.store import Run
from kithmesh.store.channels.envelope import read_events

from ..helpers import A, B, flip

scalars = st.none() | st.booleans() | st.text() | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars | st.integers() | st.integers(-(2**70), 2**70),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=12,
)


def envelope(encoded):
    content = b"\x83\x50" + bytes(16) + encoded + b"\x80"
    return ext.write_envelopes([(1, 2, "é", "", A, None, content)])[0]


def read(plaintext):
    return read_events(Run(A, B), to_did(A), [plaintext], [7], erased=False)[0]


def is_json(value):
    if type(value) is dict:
        return all(type(key) is str and is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(is_json, value))
    return type(value) in (str, int, bool, type(None)) or (
        type(value) is float and math.isfinite(value)
    )


@given(values)
def test_json_is_written_as_the_library_writes_it_and_is_read_back(value):
    encoded = ext.encode_json(value)
    assert encoded == cbor2.dumps(value)
    event = read(envelope(encoded))
    assert (event.body, event.seq, cbor2.dumps(event[6:])) == (value, 7, envelope(encoded))
    rows = [(event.place, *ext.rows_of([event], b"four"))]
    assert ext.events_in(type(event), rows, B, {b"four": event[2:4]}.get) == [event]


@settings(max_examples=300)
@given(values, st.data())
def test_whatever_damaged_envelope_is_accepted_decodes_strictly_to_json(value, data):
    plaintext = envelope(cbor2.dumps(value))
    for at in range(len(plaintext)):
        byte = data.draw(st.binary(min_size=1, max_size=1)) if at > 60 else b"\xff"
        for damaged in (
            plaintext[:at],
            flip(plaintext, at, at % 8),
            plaintext[:at] + byte + plaintext[at + 1 :],
        ):
            if not isinstance(event := read(damaged), str):
                assert cbor.decode(damaged) == list(event[6:])
                assert is_json(cbor.decode(event.content)[1])


@pytest.mark.parametrize(
    "encoded",
    [
        "a2616101616102",
        "1801",
        "f97c00",
        "fa7fc00000",
        "f7",
        "62c328",
        "9f01ff",
        "c101",
        "81" * 65 + "01",
    ],
)
def test_what_is_not_json_in_its_one_form_is_refused(encoded):
    assert isinstance(read(envelope(bytes.fromhex(encoded))), str)


def test_encryption_is_libsodiums_and_refuses_any_other_bytes():
    plaintexts = [b"", b"a", bytes(1000)]
    sealed = ext.encrypt_many(A, b"header", B, plaintexts)
    decrypt = nacl.bindings.crypto_aead_xchacha20poly1305_ietf_decrypt
    assert [decrypt(each[30:], b"header" + B, each[6:30], A) for each in sealed] == plaintexts
    assert len({each[6:30] for each in sealed}) == 3
    assert ext.decrypt_many(A, b"header", B, sealed) == plaintexts
    damaged = [*(flip(sealed[1], at) for at in range(47)), *(sealed[1][:at] for at in range(47))]
    assert set(ext.decrypt_many(A, b"header", B, damaged)) == {None}
    assert set(ext.decrypt_many(A, b"header", A, sealed)) == {None}

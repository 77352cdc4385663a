from base64 import urlsafe_b64decode
from dataclasses import replace

import base58
import nacl.bindings
import pytest

from kithmesh.base.errors import Invalid, Malformed
from kithmesh.crypto import (
    Certificate,
    Owner,
    Purpose,
    SigningKey,
    decrypt,
    encrypt,
    from_did,
    seal,
    to_did,
    verify,
)

from ..helpers import flip, new_key, public_data


def test_did_key_vectors():
    vectors = public_data("did-key-ed25519.json")
    assert len(vectors) == 5
    for did, vector in vectors.items():
        public = SigningKey(bytes.fromhex(vector["seed"])).public
        assert to_did(public) == did
        assert from_did(did) == public
        pair = vector["keyAgreementKeyPair"]
        if "publicKeyBase58" in pair:
            agreement = base58.b58decode(pair["publicKeyBase58"])
        else:
            agreement = urlsafe_b64decode(pair["publicKeyJwk"]["x"] + "=")
        assert nacl.bindings.crypto_sign_ed25519_pk_to_curve25519(from_did(did)) == agreement


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: d[:-1],
        lambda d: d + "1",
        lambda d: d[:-1] + "0",
        str.lower,
        lambda d: d[:-1] + "é",
    ],
)
def test_a_damaged_address_is_refused(damage):
    with pytest.raises(Invalid, match="not an address"):
        from_did(damage(to_did(new_key().public)))


def test_the_phrase_gives_back_the_owner_however_it_is_typed():
    owner = Owner.generate()
    assert len(owner.phrase.split()) == 24
    again = Owner.from_phrase(" " + owner.phrase.upper().replace(" ", "\r\n") + "\n")
    assert (again.address, again.recovery.public) == (owner.address, owner.recovery.public)
    assert again.recovery.unseal(seal(owner.new_device().certificate.recovery, b"key")) == b"key"
    assert again.new_device().nonce_key == owner.new_device().nonce_key


@pytest.mark.parametrize("phrase", ["", "abandon " * 24, "abandon " * 23, "kithmesh " * 24])
def test_a_wrong_phrase_is_refused(phrase):
    with pytest.raises(Invalid, match="24 words"):
        Owner.from_phrase(phrase)


def test_no_byte_of_a_certificate_can_change():
    certificate = Owner.generate().new_device().certificate
    data = certificate.encode()
    assert Certificate.decode(data) == certificate
    for index in range(len(data)):
        with pytest.raises(Malformed):
            Certificate.decode(flip(data, index))


def test_an_owner_cannot_claim_anothers_device():
    thief = new_key()
    stolen = replace(Owner.generate().new_device().certificate, owner=thief.public)
    signed = replace(stolen, owner_signature=thief.sign(Purpose.CERTIFICATE, stolen.encode()[:128]))
    with pytest.raises(Malformed):
        Certificate.decode(signed.encode())


def test_a_certificate_to_which_nothing_can_be_sealed_is_refused():
    owner, device = new_key(), new_key()
    keys = owner.public + device.public + bytes(64)
    signatures = [key.sign(Purpose.CERTIFICATE, keys) for key in (owner, device)]
    with pytest.raises(Malformed, match="small order"):
        Certificate.decode(keys + b"".join(signatures))


@pytest.mark.parametrize("purpose", Purpose)
def test_a_signature_serves_one_purpose(purpose):
    key = new_key()
    signature = key.sign(purpose, b"text")
    verify(key.public, purpose, b"text", signature)
    for other in set(Purpose) - {purpose}:
        assert not other.value.startswith(purpose.value)
        with pytest.raises(Malformed):
            verify(key.public, other, b"text", signature)


def test_a_ciphertext_is_bound_to_its_place():
    sealed = encrypt(bytes(32), b"text", b"here")
    assert decrypt(bytes(32), sealed, b"here") == b"text"
    assert sealed != encrypt(bytes(32), b"text", b"here")
    for data, place in [(sealed, b"there"), (flip(sealed, 30), b"here"), (sealed[:30], b"here")]:
        with pytest.raises(Malformed):
            decrypt(bytes(32), data, place)

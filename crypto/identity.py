"""Owners, devices, and the certificates that tie the two together.

Both sign a certificate. Without the device's signature, any owner could claim another's device.
"""

import re
import secrets
import struct
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from mnemonic import Mnemonic

from ..base.errors import Invalid, Malformed
from .did import to_did
from .keys import BoxKey, Purpose, SigningKey, derive, seal, verify

_CERTIFICATE = struct.Struct("32s32s32s32s64s64s")


@dataclass(frozen=True)
class Certificate:
    """An owner's and a device's signed statement that the device is that owner's."""

    owner: bytes
    device: bytes
    box: bytes
    recovery: bytes
    owner_signature: bytes
    device_signature: bytes

    @property
    def address(self) -> str:
        return to_did(self.owner)

    def encode(self) -> bytes:
        keys = self.owner + self.device + self.box + self.recovery
        return keys + self.owner_signature + self.device_signature

    @staticmethod
    @lru_cache(maxsize=4096)
    def decode(data: bytes) -> "Certificate":
        """Parse and verify."""
        if len(data) != _CERTIFICATE.size:
            raise Malformed("a certificate has the wrong length")
        found = Certificate(*_CERTIFICATE.unpack(data))
        verify(found.owner, Purpose.CERTIFICATE, data[:128], found.owner_signature)
        verify(found.device, Purpose.CERTIFICATE, data[:128], found.device_signature)
        # A key that nothing can be sealed to would make every write to its owner fail.
        seal(found.box, b"")
        seal(found.recovery, b"")
        return found


@dataclass(frozen=True)
class Revocation:
    """That a device is no longer its owner's, and how much of what it wrote still counts."""

    owner: bytes
    device: bytes
    signature: bytes
    cut: bytes

    def encode(self) -> bytes:
        return self.owner + self.device + self.signature + self.cut

    @staticmethod
    def decode(data: bytes) -> "Revocation":
        """Parse and verify."""
        if len(data) < 128:
            raise Malformed("a revocation is cut short")
        found = Revocation(data[:32], data[32:64], data[64:128], data[128:])
        verify(found.owner, Purpose.REVOCATION, found.device + found.cut, found.signature)
        return found


class Application(NamedTuple):
    """A new device's half of its certificate."""

    device: bytes
    box: bytes
    signature: bytes

    @classmethod
    def of(cls, seed: bytes, owner: bytes, recovery: bytes) -> Self:
        key, box = signing_key(seed), BoxKey(_box_secret(seed)).public
        return cls(
            key.public, box, key.sign(Purpose.CERTIFICATE, owner + key.public + box + recovery)
        )


@dataclass(frozen=True, repr=False)
class Device:
    """The secrets that a running node needs. The owner key is not among them."""

    seed: bytes
    certificate: Certificate
    # The same on all of an owner's devices, so that a retry from any of them is one message.
    nonce_key: bytes
    # The seeds of the devices that this home was before. They never sign a log again.
    former: tuple[bytes, ...] = ()
    # For a device that was made from the phrase alone, and so has no earlier key to read with.
    recovery: BoxKey | None = None

    @cached_property
    def key(self) -> SigningKey:
        return signing_key(self.seed)

    @cached_property
    def former_keys(self) -> tuple[SigningKey, ...]:
        return tuple(map(signing_key, self.former))

    @cached_property
    def boxes(self) -> dict[bytes, BoxKey]:
        keys = [BoxKey(_box_secret(seed)) for seed in (self.seed, *self.former)]
        return {key.public: key for key in (*keys, self.recovery) if key}

    def succeeding(self, old: "Device") -> "Device":
        return replace(self, former=(old.seed, *old.former), recovery=old.recovery)


def signing_key(seed: bytes) -> SigningKey:
    return SigningKey(derive(seed, "device"))


def _box_secret(seed: bytes) -> bytes:
    return derive(seed, "box")


class Owner:
    """Everything that a recovery phrase derives."""

    def __init__(self, entropy: bytes) -> None:
        self._entropy = entropy
        self.key = SigningKey(derive(entropy, "owner"))
        self.recovery = BoxKey(derive(entropy, "recovery"))
        self.address = to_did(self.key.public)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(32))

    @classmethod
    def from_phrase(cls, phrase: str) -> Self:
        try:
            # As people keep it: numbered, in columns, or with commas.
            words = re.findall(r"[^\W\d_]+", phrase.lower())
            return cls(bytes(Mnemonic("english").to_entropy(words)))
        except (ValueError, LookupError):
            raise Invalid("that is not a recovery phrase: check all 24 words, in order") from None

    @property
    def phrase(self) -> str:
        return Mnemonic("english").to_mnemonic(self._entropy)

    @property
    def nonce_key(self) -> bytes:
        return derive(self._entropy, "nonce")

    def certify(self, application: Application) -> Certificate:
        """Raises Malformed unless the device has signed its half."""
        keys = self.key.public + application.device + application.box + self.recovery.public
        signature = self.key.sign(Purpose.CERTIFICATE, keys)
        return Certificate.decode(keys + signature + application.signature)

    def revoke(self, device: bytes, cut: bytes) -> Revocation:
        signature = self.key.sign(Purpose.REVOCATION, device + cut)
        return Revocation(self.key.public, device, signature, cut)

    def new_device(self) -> Device:
        seed = secrets.token_bytes(32)
        certificate = self.certify(Application.of(seed, self.key.public, self.recovery.public))
        return Device(seed, certificate, self.nonce_key)

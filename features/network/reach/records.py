"""What is published on the DHT. Anyone can look it up, so it holds no IP address of the owner's."""

from typing import NamedTuple, Self

from ....base import cbor
from ....base.errors import Malformed
from ....crypto import DOMAIN, Certificate
from ....crypto.links import MAX_ENDPOINT
from ....sync.carrier import Relayed

# BEP 44 signs the salt, which thus binds a record to its purpose and version.
DEVICES, LOCATOR = (DOMAIN.decode() + each for each in ("devices", "locator"))
MAX_DEVICES = 30
# Anyone can put a record back that they once saw. The rest of this allows for wrong clocks.
FRESH_SECONDS = 12 * 3600


def _fresh(at: object, now: int) -> int:
    if abs((made := cbor.uint(at)) - now) > FRESH_SECONDS:
        raise Malformed("a record is stale")
    return made


class DeviceList(NamedTuple):
    """An owner's devices, published under the owner's key."""

    at: int
    devices: tuple[bytes, ...]

    def encode(self) -> bytes:
        return cbor.encode([self.at, b"".join(self.devices[:MAX_DEVICES])])

    @classmethod
    def decode(cls, data: bytes, now: int) -> Self:
        at, keys = cbor.array(cbor.decode(data), 2)
        keys = cbor.blob(keys)
        return cls(_fresh(at, now), tuple(keys[i : i + 32] for i in range(0, len(keys) - 31, 32)))


class Locator(NamedTuple):
    """The relay at which a device is reached, published under that device's key."""

    at: int
    certificate: Certificate
    endpoint: Relayed

    def encode(self) -> bytes:
        return cbor.encode([self.at, self.certificate.encode(), str(self.endpoint)])

    @classmethod
    def decode(cls, data: bytes, now: int) -> Self:
        at, certificate, endpoint = cbor.array(cbor.decode(data), 3)
        if (relayed := Relayed.parse(cbor.text(endpoint, MAX_ENDPOINT))) is None:
            raise Malformed("a locator names no relay")
        return cls(_fresh(at, now), Certificate.decode(cbor.blob(certificate)), relayed)

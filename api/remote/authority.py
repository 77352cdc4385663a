"""The node's own certificate authority.

A phone trusts a root for every site, and Android applies none of a root's own constraints. So the
root signs one intermediate, which is constrained to private addresses and the names given, and the
root's key is never stored. Whoever takes the home gets a key that can vouch for nothing else.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from publicsuffixlist import PublicSuffixList

from ...base.errors import Invalid, StoreFailed
from ...base.files import reporting, write_private
from .superseded import AUTHORITY, SERVER

_PRIVATE = [
    *map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")),
    ip_network("100.64.0.0/10"),  # Tailscale and other overlays
    *map(ip_network, ("127.0.0.0/8", "fc00::/7", "::1/128")),
]
# A form of name that the constraints do not mention is allowed in full, so each gets a useless one.
_OF_EACH_FORM = (
    x509.DNSName("localhost"),
    x509.RFC822Name("kithmesh.invalid"),
    x509.UniformResourceIdentifier("kithmesh.invalid"),
)
# A phone's clock may be behind. Apple takes no server's certificate of more than 825 days.
_EARLIER, _SERVER, _AUTHORITY = timedelta(days=1), timedelta(days=90), timedelta(days=7300)
_PEM = serialization.Encoding.PEM


class _Certified(NamedTuple):
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate


def is_private(host: str) -> bool:
    with suppress(ValueError):
        return any(ip_address(host) in each for each in _PRIVATE)
    return False


def _check_own(host: str) -> None:
    """A constraint allows every name under it too, and Android can exclude none of those."""
    if PublicSuffixList(accept_unknown=False).is_public(host):
        raise Invalid(
            f"other people's sites end in .{host}, and this node could vouch for them all: "
            f"run `kith remote on` with a longer --name, such as {host}.local, or with --cert"
        )


def _named(host: str, *, as_range: bool = False) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_network(host) if as_range else ip_address(host))
    return x509.DNSName(host)


def _certify(
    name: str,
    issuer: _Certified | None,
    names: x509.NameConstraints | x509.SubjectAlternativeName,
    depth: int | None = None,
) -> _Certified:
    """A new key. `depth` is how many authorities may follow it, and None for a server."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, is_authority = issuer.key if issuer else key, depth is not None
    usage = x509.KeyUsage(
        not is_authority, False, False, False, False, is_authority, is_authority, False, False
    )
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _EARLIER)
        .not_valid_after(now + (_AUTHORITY if is_authority else _SERVER))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
        )
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(x509.BasicConstraints(is_authority, depth), True)
        .add_extension(usage, True)
        .add_extension(names, is_authority)
        .sign(signer, hashes.SHA256())
    )
    return _Certified(key, certificate)


def _save(path: Path, key: ec.EllipticCurvePrivateKey, *certificates: x509.Certificate) -> None:
    secret = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with reporting(path):
        write_private(
            path, b"".join([secret, *(c.public_bytes(_PEM) for c in certificates)]).decode()
        )


class Authority:
    """The home's authority, or a new one if that may not vouch for all these hosts."""

    def __init__(self, home: Path, hosts: Sequence[str]) -> None:
        self._home, self._hosts, path = home, hosts, home / AUTHORITY
        wanted: list[x509.GeneralName] = [*_OF_EACH_FORM, *map(x509.IPAddress, _PRIVATE)]
        for host in filterfalse(is_private, hosts):
            _check_own(host)
            wanted.append(_named(host, as_range=True))
        if not self._load(path) or not self._allows(wanted):
            number = f"{x509.random_serial_number() % 10**6:06}"
            constraints = x509.NameConstraints([*dict.fromkeys(wanted)], None)
            root = _certify(f"Kithmesh root {number}", None, constraints, 1)
            self._issuer = _certify(f"Kithmesh issuer {number}", root, constraints, 0)
            self._root = root.certificate
            _save(path, self._issuer.key, self._root, self._issuer.certificate)

    def _load(self, path: Path) -> bool:
        try:
            key = serialization.load_pem_private_key(data := path.read_bytes(), None)
            self._root, intermediate = x509.load_pem_x509_certificates(data)
        except FileNotFoundError:
            return False
        except ValueError:
            raise StoreFailed(
                f"{path} is damaged: remove it, and have phones trust the new one"
            ) from None
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._issuer = _Certified(key, intermediate)
        return True

    def _allows(self, names: Sequence[x509.GeneralName]) -> bool:
        """An authority that was made while the clock said 1970 has expired."""
        certificate = self._issuer.certificate
        found = certificate.extensions.get_extension_for_class(x509.NameConstraints).value
        is_current = datetime.now(UTC) < certificate.not_valid_after_utc
        return is_current and {*names} <= {*(found.permitted_subtrees or ())}

    @property
    def pem(self) -> str:
        """The root, which phones install."""
        return self._root.public_bytes(_PEM).decode()

    @property
    def fingerprint(self) -> str:
        return self._root.fingerprint(hashes.SHA256()).hex(":").upper()

    def issue(self) -> Path:
        """A server's key and chain, in one file."""
        names = x509.SubjectAlternativeName(map(_named, self._hosts))
        server = _certify("Kithmesh node", self._issuer, names)
        _save(path := self._home / SERVER, *server, self._issuer.certificate)
        return path

"""No key in a home can vouch for another site, even to a phone that ignores a root's limits."""

import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kithmesh.api import Invalid, open_node
from kithmesh.api.remote import Access
from kithmesh.api.remote.authority import Authority

from .helpers import Phone

PEM = serialization.Encoding.PEM
OURS = [x509.DNSName("home.example.org"), x509.IPAddress(ip_address("192.168.1.9"))]
OTHERS = [
    *map(x509.DNSName, ("bank.example", "example.org", "*.example.org", "evilhome.example.org")),
    *(x509.IPAddress(ip_address(each)) for each in ("203.0.113.7", "2001:db8::7")),
    x509.RFC822Name("ceo@bank.example"),
    x509.UniformResourceIdentifier("https://bank.example/"),
]


def named(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def signed(subject, public, issuer, key, *extensions):
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer, subject, public, x509.random_serial_number(), now - day, now + day
    )
    for each in extensions:
        builder = builder.add_extension(each, False)
    return builder.sign(key, hashes.SHA256())


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def keys_in(home):
    texts = b"".join(each.read_bytes() for each in home.glob("*.pem"))
    found = re.findall(rb"-----BEGIN PRIVATE KEY.*?END PRIVATE KEY-----", texts, re.DOTALL)
    return [serialization.load_pem_private_key(each, None) for each in found]


def forgeries(home, folder):
    """The root, and for each name a chain that is made with the authority's stored key."""
    root, *rest = certificates = x509.load_pem_x509_certificates(
        data := (home / "authority.pem").read_bytes()
    )
    key, issuer = serialization.load_pem_private_key(data, None), certificates[-1].subject
    server = x509.load_pem_x509_certificates((home / "server.pem").read_bytes())

    def leaf(name, issuer=issuer, key=key):
        names = x509.SubjectAlternativeName([name])
        return signed(named("a server"), new_key().public_key(), issuer, key, names)

    below, authority = new_key(), x509.BasicConstraints(True, None)
    deeper = signed(named("below"), below.public_key(), issuer, key, authority)
    chains = [server, *([leaf(name), *rest] for name in (*OURS, *OTHERS))]
    chains.append([leaf(OURS[0], named("below"), below), deeper, *rest])
    files = [folder / f"{number}.pem" for number in range(len(chains))]
    for file, chain in zip(files, chains, strict=True):
        file.write_bytes(b"".join(each.public_bytes(PEM) for each in chain))
    return root, files


VERDICTS = ["valid"] * (1 + len(OURS)) + ["refused"] * (len(OTHERS) + 1)


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "home").mkdir()
    Authority(home, ["home.example.org", "192.168.1.2"]).issue()
    return home


def test_the_roots_key_is_not_kept_and_the_one_that_is_vouches_for_no_other_site(home, tmp_path):
    root, files = forgeries(home, tmp_path)
    # The root's name and key, with none of its constraints.
    kept = [root.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value]
    bare = signed(
        root.subject,
        root.public_key(),
        root.subject,
        new_key(),
        x509.BasicConstraints(True, None),
        *kept,
    )
    (anchor := tmp_path / "anchor.pem").write_bytes(bare.public_bytes(PEM))

    def verdict(file):
        command = ["openssl", "verify", "-trusted", anchor, "-untrusted", file, file]
        return "refused" if subprocess.run(command, capture_output=True).returncode else "valid"

    assert [*map(verdict, files)] == VERDICTS
    assert root.public_key() not in [key.public_key() for key in keys_in(home)]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="needs a JDK")
def test_the_validator_that_android_uses_agrees(home, tmp_path):
    root, files = forgeries(home, tmp_path)
    (anchor := tmp_path / "anchor.pem").write_bytes(root.public_bytes(PEM))
    command = ["java", Path(__file__).with_name("Anchored.java"), anchor, *files]
    assert subprocess.check_output(command, text=True).split() == VERDICTS


def test_a_new_private_address_or_a_renewal_keeps_the_root_and_a_new_name_does_not(home):
    first = Authority(home, ["home.example.org"]).fingerprint
    for hosts in (["10.0.0.5"], ["fd00::5", "100.64.1.1", "home.example.org"]):
        (same := Authority(home, hosts)).issue()
        assert same.fingerprint == first
    assert Authority(home, ["other.example.org"]).fingerprint != first


def store_a_root(home):
    """As homes did before there was an intermediate."""
    key, name = new_key(), named("Kithmesh home 123456")
    ranges = x509.NameConstraints([x509.DNSName("localhost")], None)
    root = signed(name, key.public_key(), name, key, x509.BasicConstraints(True, 0), ranges)
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (home / "authority.pem").write_bytes(secret + root.public_bytes(PEM))
    return key.public_key()


async def test_a_stored_root_is_destroyed_also_while_no_phone_is_served(tmp_path):
    store_a_root(tmp_path)
    async with open_node(tmp_path, online=False, api=None) as node:
        assert not keys_in(tmp_path)
        assert "Kithmesh home" in node.remote.get().notice


@pytest.mark.slow
def test_a_home_with_a_stored_root_says_what_to_do_and_its_phones_stay_paired(alice):
    phone = Phone(alice)
    assert not phone.me["authority_replaced"]
    alice.stop()
    old = store_a_root(alice.home)
    alice.up()
    assert old not in [key.public_key() for key in keys_in(alice.home)]
    for said in (alice.output.read_text(), alice.says("status"), alice.says("remote", "status")):
        assert "Kithmesh home" in said
    again = Phone(alice, origin=phone.origin)
    again.http.cookies, again.http.headers = phone.http.cookies, phone.http.headers
    assert again.get("/family/me")["authority_replaced"]
    (alice.home / "authority-replaced.txt").unlink()
    assert alice.get("/remote")["notice"] is None


async def test_a_name_under_which_others_have_sites_is_refused_and_changes_nothing(tmp_path):
    async with open_node(tmp_path, online=False, api=None) as node:
        own = ["nas", "nas.local", "me.duckdns.org", "home.co.uk"]
        before = await node.remote.turn_on(Access(at="127.0.0.1:0", names=own))
        for name in ("dev", "COM", "com:443", "xn--p1ai", "co.uk", "duckdns.org", "ts.net"):
            with pytest.raises(Invalid, match="longer --name"):
                await node.remote.turn_on(Access(at="127.0.0.1:0", names=[name]))
        assert node.remote.get() == before

"""Serving phones: TLS, pairing and revoking."""

import socket
import ssl
from urllib.parse import urlsplit

import httpx
import pytest

from kithmesh.api.remote.authority import Authority

from .helpers import Phone, member, open_up, trusting

pytestmark = pytest.mark.slow


def greet(url, context, name):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as raw:
        context.wrap_socket(raw, server_hostname=name).close()


def test_it_is_off_until_turned_on_and_then_outlasts_a_restart(person, tmp_path):
    alice = person("alice").up()
    assert "is off" in alice.says("remote", "status")
    assert "kith remote on" in alice.fails("phone", "pair")
    now = alice.json("remote", "on", "--at", "127.0.0.1:0")
    phone = Phone(alice, alice.json("phone", "pair", "--qr", tmp_path / "code.png")["link"])
    assert (tmp_path / "code.png").read_bytes().startswith(b"\x89PNG")
    assert "busy" in alice.fails("remote", "on", "--at", alice.info()["listen"])
    alice.stop()
    assert alice.up().json("remote", "status") == now
    assert phone.get("/identity")["address"] == alice.address

    Phone(alice, alice.json("family", "invite", "bob")["link"])
    assert "bob" in alice.says("family", "list") and "bob" in alice.says("phone", "list")
    alice.says("family", "remove", "Bob")
    alice.says("remote", "off")
    with pytest.raises(httpx.TransportError):
        phone.get("/identity")
    alice.says("phone", "revoke", phone.me["phone"][:8])
    assert "No phones" in alice.says("phone", "list")
    done = [each["action"] for each in alice.get("/audit")["items"]]
    assert {"remote.enabled", "remote.disabled", "phone.paired", "phone.revoked"} <= {*done}


def test_only_tls_is_spoken_and_only_the_app_is_served(alice):
    url = open_up(alice, names=["Home.example.org"]).replace("home.example.org", "127.0.0.1")
    with pytest.raises(httpx.TransportError):
        httpx.get(url.replace("https", "http"), trust_env=False)
    raw = socket.create_connection(("127.0.0.1", urlsplit(url).port))
    with trusting(alice).wrap_socket(raw, server_hostname="home.example.org") as secured:
        secured.sendall(b"\0\xff nonsense\r\n\r\n")
    http = Phone(alice, origin=url).http
    assert [http.get(path).status_code for path in ("/", "/docs", "/openapi.json")] == [
        200,
        404,
        404,
    ]
    served = http.get("/authority.crt").text
    assert "PRIVATE" not in served and served in (alice.home / "authority.pem").read_text()
    assert http.post("/v1/session", json={"code": "x" * 5000}).status_code == 413
    assert "Traceback" not in alice.output.read_text()


def test_the_authority_can_vouch_for_no_other_site(alice, tmp_path):
    first = alice.get("/remote")["fingerprint"]
    assert (
        alice.call("PUT", "/remote", {"at": "127.0.0.1:0", "names": ["10.1.2.3"]})["fingerprint"]
        == first
    )
    for host in ("bank.example", "8.8.8.8"):
        thief = Authority(alice.home, ["127.0.0.1"])
        thief._hosts, thief._home = [host], tmp_path
        url = open_up(alice, names=[host], certificate=str(thief.issue()))
        with pytest.raises(ssl.SSLCertVerificationError, match="permitted subtree"):
            greet(url, trusting(alice), host)


def test_a_supplied_certificate_is_used_and_a_bad_one_changes_nothing(alice, tmp_path):
    other = Authority(tmp_path, ["home.example.org"])
    url = open_up(alice, names=["home.example.org:443"], certificate=str(other.issue()))
    assert (url, alice.get("/remote")["fingerprint"]) == ("https://home.example.org", None)
    (tmp_path / "junk.pem").write_text("junk")
    for bad in (
        {"names": ["a.example"], "certificate": str(tmp_path / "junk.pem")},
        {"names": ["a.example"], "certificate": str(tmp_path / "absent.pem")},
        {"certificate": str(tmp_path / "server.pem")},
        {"names": ["not a host"]},
    ):
        assert alice.http.put("/v1/remote", json={"at": "127.0.0.1:0", **bad}).status_code == 400
    at = alice.get("/remote")["access"]["at"]
    greet(f"https://{at}", ssl.create_default_context(cadata=other.pem), "home.example.org")


def test_a_code_works_once_and_revoking_cuts_off_what_is_open(alice):
    link = alice.post("/phones/links")["link"]
    phone, other, bob = Phone(alice, link), Phone(alice), member(alice, "bob")
    with pytest.raises(AssertionError, match="used or has expired"):
        Phone(alice, link)
    with pytest.raises(AssertionError, match="used or has expired"):
        Phone(alice, f"{phone.origin}/#/{alice.post('/logins')['link'].rpartition('/')[2]}")
    assert all(cookie.secure for cookie in phone.http.cookies.jar)
    assert (
        phone.http.post("/v1/invites", headers={"Origin": "https://127.0.0.1:1"}).status_code == 403
    )
    assert bob.http.delete(f"/v1/phones/{phone.me['phone']}").status_code == 404

    with phone.http.stream("GET", "/v1/events") as events, pytest.raises(httpx.RemoteProtocolError):
        other.call("DELETE", f"/phones/{phone.me['phone']}")
        alice.chat(alice, "after")
        for line in events.iter_lines():
            assert "after" not in line
    assert phone.http.get("/v1/identity").status_code == 401
    assert other.get("/messages")["items"]

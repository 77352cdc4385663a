"""A push service on loopback, which opens what it is sent by RFC 8291 and checks it by RFC 8292."""

import json
import os
import queue
import threading
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from ..helpers import PATIENCE
from ..mesh import wait_for
from .helpers import Phone, member, open_up


def point_in(data):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), data)


class Service(ThreadingHTTPServer):
    def __init__(self):
        self.got, self.status = queue.Queue(), 201
        self.key, self.auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        forms = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        self.point = self.key.public_key().public_bytes(*forms)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(request):
                body = request.rfile.read(int(request.headers["Content-Length"]))
                request.send_response_only(self.status)
                request.send_header("Location", "https://xn--.invalid/")  # which httpx cannot read
                request.end_headers()
                self.got.put((request.path, request.headers, body))

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def subscription(self, path):
        p256dh, auth = (
            urlsafe_b64encode(each).decode().rstrip("=") for each in (self.point, self.auth)
        )
        return {"endpoint": f"{self.url}{path}", "keys": {"p256dh": p256dh, "auth": auth}}

    def next(self, server_key):
        path, headers, body = self.got.get(timeout=PATIENCE)
        token, key = headers["Authorization"].removeprefix("vapid t=").split(", k=")
        claims = jwt.decode(
            token, point_in(urlsafe_b64decode(f"{key}==")), ["ES256"], audience=self.url
        )
        assert key == server_key and claims["exp"] < time.time() + 86400 and int(headers["TTL"])
        assert headers["Content-Encoding"] == "aes128gcm" and len(body) <= 4096
        salt, theirs, sealed = body[:16], body[21:86], body[86:]

        def expand(secret, salt, info, length):
            return HKDF(hashes.SHA256(), length, salt, info).derive(secret)

        shared = self.key.exchange(ec.ECDH(), point_in(theirs))
        secret = expand(shared, self.auth, b"WebPush: info\0" + self.point + theirs, 32)
        cipher = AESGCM(expand(secret, salt, b"Content-Encoding: aes128gcm\0", 16))
        plain = cipher.decrypt(expand(secret, salt, b"Content-Encoding: nonce\0", 12), sealed, None)
        said = json.loads(plain.rstrip(b"\0").removesuffix(b"\2"))
        return path, said["title"], said["body"], said["where"]


@pytest.fixture
def service():
    with Service() as started:
        threading.Thread(target=started.serve_forever).start()
        yield started
        started.shutdown()


@pytest.mark.slow
def test_messages_and_calls_are_pushed_to_those_who_ask_and_only_their_own(alice, person, service):
    (carol := person("carol").up()).befriend(alice, "alice")
    alice.call("PATCH", f"/contacts/{carol.address}", {"alias": "carol"})
    phone, bob, _silent = Phone(alice), member(alice, "bob"), Phone(alice)
    assert bob.http.put("/v1/push", json=service.subscription("/bob")).status_code == 400
    open_up(alice, push_hosts=["127.0.0.1"])
    damaged = service.subscription("/bob") | {"keys": {"p256dh": "AAAA", "auth": "AAAA"}}
    assert bob.http.put("/v1/push", json=damaged).status_code == 400
    phone.call("PUT", "/push", service.subscription("/alice"))
    bob.call("PUT", "/push", service.subscription("/bob"))
    key, chat = phone.get("/push")["key"], ["chats", carol.address]

    sent = carol.chat(alice, "😀" * 5000)
    assert service.next(key) == ("/alice", "carol", "😀" * 300, chat)
    carol.call("DELETE", f"/messages/{sent['id']}")
    assert service.next(key) == ("/alice", "carol", "🗑", chat)
    call = carol.post("/voice/calls", {"to": "alice", "sdp": "offer"})["id"]
    assert service.next(key) == ("/alice", "carol", "📞", chat)
    carol.call("DELETE", f"/voice/calls/{call}")
    assert service.next(key) == ("/alice", "carol", "📞 ✕", chat)
    alice.post("/family/messages", {"text": "Dinner"})
    assert service.next(key) == ("/bob", "alice", "Dinner", ["home", "family"])

    service.status = 302
    alice.post("/family/messages", {"text": "Odd"})
    assert [service.next(key)[2] for _ in range(3)] == ["Odd"] * 3
    service.status = 410
    bob.post("/family/messages", {"text": "Coming"})
    assert service.next(key)[:3] == ("/alice", "bob", "Coming")
    wait_for(lambda: sum(each["push"] for each in alice.get("/phones")["items"]) == 1)
    assert service.got.empty()

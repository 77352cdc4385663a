"""Web Push, to the phones that ask for it. A push service sees only ciphertext (RFC 8291)."""

import json
import logging
import math
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

import trio

from ....base.errors import Invalid
from ....base.signal import Signal
from ....store import Store
from ...agents.agents import check_url, is_local
from ...contract import (
    AT_THE_HOST,
    MEMBER,
    PHONE,
    Backoff,
    Caller,
    Service,
    background_task,
    operation,
    port,
)
from .phones import Phones
from .values import PushKey, Subscription

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

# The push services of Chrome, Safari, Firefox and Edge.
# With no list, a member could make the node call any URL.
SERVICES = (
    "fcm.googleapis.com",
    "*.push.apple.com",
    "*.push.services.mozilla.com",
    "*.notify.windows.com",
)
# RFC 8292 wants someone to write to, and a node has no address to give.
_CONTACT = "mailto:kithmesh@example.org"
_PAUSE_SECONDS, _TIMEOUT_SECONDS, _TRIES, _SIGNED_SECONDS = 1, 15, 3, 43200
_TITLE, _BODY, _PADDED = 80, 300, 2560

logger = logging.getLogger("kithmesh.push")


class Alert(NamedTuple):
    """One notification, as a phone shows it."""

    title: str
    body: str
    where: tuple[str, ...]  # the page of the app that it opens
    lasts: int = 86400  # seconds for which the push service keeps trying


def _decoded(text: str) -> bytes:
    return urlsafe_b64decode(f"{text}==")


def _encrypted(to: Subscription, data: bytes) -> bytes:
    import http_ece  # pyright: ignore[reportMissingTypeStubs]
    from cryptography.hazmat.primitives.asymmetric import ec

    keys = {"dh": _decoded(to.keys.p256dh), "auth_secret": _decoded(to.keys.auth)}
    return http_ece.encrypt(data, private_key=ec.generate_private_key(ec.SECP256R1()), **keys)  # pyright: ignore


class Push(Service):
    """Notifications for paired phones. Only a phone can call these operations."""

    part = "push"

    def __init__(self, store: Store, phones: Phones) -> None:
        self._store, self._phones = store, phones
        # Of one conversation, a phone is sent only the newest.
        self._waiting: dict[tuple[str, tuple[str, ...]], Alert] = {}
        self._added = Signal()

    @port
    def services(self) -> Sequence[str] | None:
        """The push services allowed besides the usual ones, or None while phones are not served."""
        return None

    @cached_property
    def _key(self) -> "EllipticCurvePrivateKey":
        from cryptography.hazmat.primitives.asymmetric import ec

        # One bit short, which keeps it below the curve's order.
        secret = int.from_bytes(self._store.secret("web push", "")) >> 1
        return ec.derive_private_key(secret, ec.SECP256R1())

    @operation("GET /push", PHONE | MEMBER, id="push_key")
    def key(self) -> PushKey:
        """Get the key with which a phone's browser subscribes to notifications."""
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return PushKey(key=urlsafe_b64encode(point).decode().rstrip("="))

    def _is_served(self, url: str) -> bool:
        if (more := self.services()) is None or not (url.startswith("https:") or is_local(url)):
            return False
        return "\\" not in url and any(
            fnmatchcase(urlsplit(url).hostname or "", each) for each in (*SERVICES, *more)
        )

    @operation("PUT /push", PHONE | MEMBER, id="subscribe")
    async def subscribe(self, to: Subscription, *, by: Caller = AT_THE_HOST) -> None:
        """Have messages and calls pushed to the calling phone."""
        url = to.endpoint
        if not self._is_served(check_url(url, local=False)) or url != url.strip():
            raise Invalid("that push service is not known: name it in `kith remote on --push-host`")
        try:
            _encrypted(to, b"a trial")
        except ValueError:
            raise Invalid("that subscription's keys are damaged: subscribe again") from None
        await self._phones.set_push(by.phone, to)

    @operation("DELETE /push", PHONE | MEMBER, id="unsubscribe")
    async def unsubscribe(self, *, by: Caller = AT_THE_HOST) -> None:
        """Stop pushing to the calling phone."""
        await self._phones.set_push(by.phone, None)

    def phones_of(self, is_meant: Callable[[str], bool]) -> list[str]:
        """The subscribed phones of the people who are meant."""
        is_on = self.services() is not None
        return [
            id for id, p in self._phones.here.items() if is_on and p.push and is_meant(p.person)
        ]

    def tell(self, is_meant: Callable[[str], bool], alert: Alert) -> None:
        """Queue an alert for the phones of the people who are meant."""
        self._waiting |= {(id, alert.where): alert for id in self.phones_of(is_meant)}
        self._added.fire()

    @background_task()
    async def _send_waiting(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                await self._added.until(lambda: self._waiting)
                waiting, self._waiting = self._waiting, {}
                for (id, _), alert in waiting.items():
                    nursery.start_soon(self._send, id, alert)
                await trio.sleep(_PAUSE_SECONDS)

    async def _send(self, id: str, alert: Alert) -> None:
        import httpx
        import jwt

        said = {"title": alert.title[:_TITLE], "body": alert.body[:_BODY], "where": alert.where}
        for attempt in range(_TRIES):
            to = (phone := self._phones.here.get(id)) and phone.push
            if not to or not self._is_served(to.endpoint):
                return
            url, ends = urlsplit(to.endpoint), self._store.now_ns() // 10**9 + _SIGNED_SECONDS
            claims = {"aud": f"{url.scheme}://{url.netloc}", "exp": ends, "sub": _CONTACT}
            token = jwt.encode(claims, self._key, "ES256")
            headers = {
                "Authorization": f"vapid t={token}, k={self.key().key}",
                "Content-Encoding": "aes128gcm",
                "TTL": str(alert.lasts),
                "Urgency": "high",
            }
            body = _encrypted(
                to, json.dumps(said, ensure_ascii=False).encode(errors="replace").ljust(_PADDED)
            )
            try:
                async with (
                    httpx.AsyncClient(
                        timeout=_TIMEOUT_SECONDS, trust_env=not is_local(to.endpoint)
                    ) as client,
                    client.stream("POST", to.endpoint, content=body, headers=headers) as answer,
                ):
                    status = answer.status_code
                if status in (404, 410):
                    await self._phones.set_push(id, None)
                if status < 300 or status in (404, 410):
                    return
                logger.warning("%s answered a push with %d", url.hostname, status)
                if status < 500 and status != 429:
                    return
            except Exception as error:
                # An address or an answer can make httpx raise almost anything.
                logger.warning("a push to %s failed (%s)", url.hostname, type(error).__name__)
            await trio.sleep(Backoff(_PAUSE_SECONDS, math.inf, factor=4).delay(attempt + 1))

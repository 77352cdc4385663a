"""Whether and where phones are served. It is kept in a file, so no other device can turn it on."""

import logging
import re
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from ...base.errors import Invalid, KithError, StoreFailed, Unavailable
from ...base.files import read_json_if_present, reporting, sync_directory, write_json
from ...base.tasks import uninterrupted
from ...features.contract import HOST, OWNER, Feature, Service, on_start, operation, provides
from ...features.core.audit import AuditTrail
from ...features.home.phones import Phones, Push
from ...store import Store
from ...sync import Endpoint, bind
from ...sync.tcp import ANYWHERE, interfaces
from .superseded import discard_stored_root, notice
from .values import Access, Remoting

if TYPE_CHECKING:
    from .authority import Authority

# How soon a renewed certificate, a new address or a port that has come free is taken up.
_REFRESH_SECONDS = 60
# By the wall clock, as phones judge: it also moves in sleep, and when it is corrected.
_RENEW_SECONDS = 86400
_HOW = "run `kith remote on`, and `kith up`"
_HOST = re.compile(r"(?!-)[a-z0-9-]{1,63}(\.(?!-)[a-z0-9-]{1,63}){0,8}")

logger = logging.getLogger("kithmesh.remote")

Serve = Callable[[socket.socket, Callable[[], ssl.SSLContext]], Awaitable[None]]


def _reached_at(name: str, port: int) -> Endpoint:
    name = name.strip().lower().removeprefix("https://").removesuffix("/")
    with suppress(ValueError):
        return Endpoint(str(ip_address(name.strip("[]"))), port)
    found = Endpoint.parse(name) if ":" in name else Endpoint(name, port)
    with suppress(ValueError):
        return Endpoint(str(ip_address(found.host)), found.port)
    if not _HOST.fullmatch(found.host):
        raise Invalid(
            f"{name[:70]!r} is no host: write it as home.example.org or HOST:PORT, in ASCII"
        )
    return found


def _places(access: Access) -> list[Endpoint]:
    """The names given; then this machine's addresses, unless a certificate is supplied."""
    from .authority import is_private

    at = Endpoint.parse(access.at)
    named = [_reached_at(name, at.port) for name in access.names]
    if access.certificate:
        return named
    own = sorted(
        (each.ip for each in interfaces() if each.version == 4),
        key=lambda ip: (ip.is_loopback, -int(ip)),
    )
    hosts = [*filter(is_private, map(str, own))] if at.host in (ANYWHERE, "::") else [at.host]
    return [*dict.fromkeys([*named, *(_reached_at(host, at.port) for host in hosts)])]


class Remote(Service):
    """Serves the web app to paired phones, over TLS."""

    part = "remote"

    def __init__(self, store: Store, audit: AuditTrail, phones: Phones) -> None:
        self._store, self._audit, self._phones = store, audit, phones
        self._path, self._editing = store.directory / "remote.json", trio.Lock()
        self._runner: tuple[trio.Nursery, Serve] | None = None
        self._serving: tuple[socket.socket, trio.CancelScope, trio.Event] | None = None
        self._access: Access | None = None  # that is in force
        self._places, self._context = list[Endpoint](), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._basis: object = None  # all that the certificate in `_context` was made from
        self._error: str | None = None
        self.authority: Authority | None = None

    @on_start()
    async def _discard_unsafe_authority(self) -> None:
        """Even while phones are not served. A home on a full disk must still open."""
        with suppress(StoreFailed):
            discard_stored_root(self._store.directory)

    @provides(Push.services)
    def _push_hosts(self) -> Sequence[str] | None:
        return self._access and self._access.push_hosts

    def _saved(self) -> Access | None:
        return read_json_if_present(self._path, Access, "run `kith remote on` again")

    @operation("GET /remote", OWNER, id="get_remote")
    def get(self) -> Remoting:
        """Say whether phones are served, and where."""
        urls = [f"https://{each}".removesuffix(":443") for each in self._places if self._access]
        fingerprint = self.authority.fingerprint if self.authority and self._access else None
        return Remoting(
            access=self._saved(),
            urls=urls,
            fingerprint=fingerprint,
            error=self._error,
            notice=self.notice,
        )

    @property
    def notice(self) -> str | None:
        return notice(self._store.directory)

    @provides(Phones.was_authority_replaced)
    def _has_notice(self) -> bool:
        return bool(self.notice)

    @provides(Phones.pairing_page)
    def _pairing_page(self, origin: str | None = None) -> str:
        """The code goes in the fragment, which a browser never sends."""
        if not (self._runner and self._serving and (urls := self.get().urls)):
            raise Unavailable(f"no phone can reach this node: {self._error or _HOW}")
        return f"{origin or urls[0]}/#/pair/"

    def _certify(self, access: Access) -> None:
        from .authority import Authority

        places = _places(access)
        files = [Path(each) for each in (access.certificate, access.key) if each]
        if (access.certificate and not places) or (access.key and not access.certificate):
            raise Invalid("give a certificate together with the name that it is for")
        context, authority = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), None
        try:
            changed = [each.stat().st_mtime_ns for each in files]
            if (basis := (access, places, changed, time.time() // _RENEW_SECONDS)) == self._basis:
                return
            if not files:
                discard_stored_root(self._store.directory)
                authority = Authority(
                    self._store.directory, [*dict.fromkeys(each.host for each in places)]
                )
                files = [authority.issue()]
            # With no password of ours, it would ask the terminal for one.
            context.load_cert_chain(files[0], files[-1], password="")
        except ssl.SSLError:
            raise Invalid(
                "that is no PEM certificate with its own key, or the key has a password"
            ) from None
        except OSError as error:
            raise Invalid(f"the certificate or its key cannot be read: {error.strerror}") from None
        self._places, self._context, self.authority, self._basis = places, context, authority, basis

    async def _stop(self) -> None:
        if serving := self._serving:
            self._serving = None
            serving[1].cancel()
            await serving[2].wait()

    async def _serve(
        self, serve: Serve, listening: socket.socket, scope: trio.CancelScope, done: trio.Event
    ) -> None:
        with listening, scope:
            await serve(listening, lambda: self._context)
        done.set()

    async def _apply(self, access: Access) -> Access:
        at, listening = Endpoint.parse(access.at), None
        if (old := self._access or self._saved_if_whole()) and not at.port:
            at = Endpoint(at.host, Endpoint.parse(old.at).port)
        if not self._serving or Endpoint.parse(old.at if old else "") != at:
            if self._serving and old and Endpoint.parse(old.at).port == at.port:
                await self._stop()
            listening = bind(at)
            at = Endpoint(at.host, listening.getsockname()[1])
        try:
            self._certify(access := access.model_copy(update={"at": str(at)}))
        except KithError:
            if listening:
                listening.close()
            raise
        if listening and self._runner:
            await self._stop()
            self._serving = listening, trio.CancelScope(), trio.Event()
            self._runner[0].start_soon(self._serve, self._runner[1], *self._serving)
        elif listening:
            listening.close()
        self._access, self._error = access, None
        self._phones.changed.fire()
        return access

    def _saved_if_whole(self) -> Access | None:
        with suppress(StoreFailed):
            return self._saved()
        return None

    @operation("PUT /remote", HOST, id="turn_on_remote")
    async def turn_on(self, access: Access) -> Remoting:
        """Serve the web app to paired phones, over TLS."""
        if not all(Path(each).is_absolute() for each in (access.certificate, access.key) if each):
            raise Invalid("give the whole path of the certificate and of its key")
        async with self._editing, uninterrupted():
            before = self._access
            try:
                access = await self._apply(access)
                # Audited before it is saved, so that no crash leaves it on and unrecorded.
                await self._store.write(self._audit.post("remote.enabled", detail=access.at))
                write_json(self._path, access)
            except KithError:
                with suppress(KithError):
                    await (self._apply(before) if before else self._serve_none())
                raise
        return self.get()

    async def _serve_none(self) -> None:
        self._access = None
        self._phones.changed.fire()
        await self._stop()

    @operation("DELETE /remote", HOST, id="turn_off_remote")
    async def turn_off(self) -> Remoting:
        """Stop serving phones. They stay paired."""
        async with self._editing, uninterrupted():
            self._error = None
            await self._serve_none()
            with reporting(self._path):
                self._path.unlink(missing_ok=True)
                sync_directory(self._path.parent)
            # The audit comes last, so that a full disk keeps nothing on.
            await self._store.write(self._audit.post("remote.disabled"))
        return self.get()

    async def _refresh(self) -> None:
        async with self._editing:
            try:
                if access := self._saved():
                    await self._apply(access)
            except KithError as error:
                if self._error != str(error):
                    logger.warning("phones may not be served: %s", error)
                self._error = str(error)

    async def run(
        self, serve: Serve, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        """Serve phones whenever the settings say so. The HTTP server calls this."""
        async with trio.open_nursery() as nursery:
            self._runner = nursery, serve
            if self.notice:
                logger.warning("%s", self.notice)
            await self._refresh()
            task_status.started()
            while True:
                await trio.sleep(_REFRESH_SECONDS)
                await self._refresh()


FEATURE = Feature("remote", services=[Remote], tag="household")

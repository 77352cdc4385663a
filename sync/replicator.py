"""All of a device's connections: admitting them, keeping one per peer, waking the right ones."""

import logging
import secrets
import socket
from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio

from ..base.errors import KithError, Malformed, StoreFailed, Unavailable
from ..base.signal import Signal
from ..crypto import SigningKey, to_did
from ..store.log import Logs, Run
from . import branches, noise
from .carrier import Connection
from .driver import Driver, greet
from .frames import Hello
from .policy import Peer, Policy, Standing
from .questions import Answerer, Questions
from .session import Session
from .sources import Sources

HANDSHAKE_SECONDS = 10
# Past either bound the oldest gives way, so that those who sit idle cannot keep others out.
MAX_HANDSHAKES = 128
MAX_GUESTS = 32

logger = logging.getLogger("kithmesh.sync")


@dataclass(frozen=True)
class _Attached:
    driver: Driver
    boot: bytes
    dialler: bytes
    credential: bytes  # ours


class Replicator:
    """Replicates one file of logs with every peer that is connected, as far as a policy allows."""

    def __init__(
        self,
        logs: Logs,
        policy: Policy,
        beside: "Replicator | None" = None,
        *,
        answerers: dict[str, Any] | None = None,
        doormen: dict[str, Any] | None = None,
    ) -> None:
        """One that is `beside` another pauses with it, and shares its choice of sources.

        By topic, `answerers` answer a peer's questions, and `doormen` a caller with no credential.
        Both tables are kept, so that they can be filled in later.
        """
        self.logs, self.policy = logs, policy
        self.paused, self.greetings = False, 0
        # Fires when a connection begins or ends.
        self.connections = Signal()
        self.answerers: dict[str, Answerer] = {} if answerers is None else answerers
        self.answerers[branches.TOPIC] = partial(branches.serve, logs, policy)
        self.doormen: dict[str, Answerer] = {} if doormen is None else doormen
        self._cohosted: Replicator | None = None
        self._followers: list[Replicator] = []
        self._sources: Sources = (
            beside._sources if beside and beside.logs is logs else Sources(logs)
        )
        if beside:
            self.paused = beside.paused
            beside._followers.append(self)
        self._boot = secrets.token_bytes(16)
        self._attached: dict[bytes, _Attached] = {}
        self._handshakes: dict[trio.CancelScope, None] = {}
        # Who shares each run, so that a write does no work for anyone else. Filled on demand.
        self._audiences: dict[Run, list[Driver]] = {}
        logs.listeners.add(self._changed)

    def greeted(self, peer: Peer) -> None:
        """Called when a connection has begun, for a subclass to act on."""

    def former_keys(self) -> Sequence[SigningKey]:
        """The keys that this device had before, under which peers may still call."""
        return ()

    def cohost(self, other: "Replicator") -> None:
        """Share this one's listener with another replicator, which takes the calls for its key."""
        self._cohosted = other

    def close(self) -> None:
        self.logs.listeners.remove(self._changed)

    @property
    def sessions(self) -> list[Session]:
        return [attached.driver.session for attached in self._attached.values()]

    @property
    def received(self) -> int:
        """Bytes, on the connections that are open."""
        return sum(attached.driver.connection.received for attached in self._attached.values())

    @property
    def questions(self) -> list[Questions]:
        return [attached.driver.questions for attached in self._attached.values()]

    def offers(self, log: bytes, channels: Collection[bytes] | None = None) -> list[branches.Offer]:
        return [
            branches.Offer(run, holdings, attached.driver.questions)
            for attached in self._attached.values()
            for run, holdings in attached.driver.session.stated(log, channels).items()
        ]

    def session(self, device: bytes) -> Session | None:
        attached = self._attached.get(device)
        return attached.driver.session if attached else None

    def connection(self, device: bytes) -> Connection:
        """Of a device that has a session."""
        return self._attached[device].driver.connection

    def questions_to(self, device: bytes) -> Questions | None:
        attached = self._attached.get(device)
        return attached.driver.questions if attached else None

    def _among(self, devices: Iterable[bytes] | None) -> dict[bytes, _Attached]:
        if devices is None:
            return self._attached
        return {device: self._attached[device] for device in devices if device in self._attached}

    def _changed(self, runs: set[Run]) -> None:
        if not self._attached:
            return
        due: dict[Driver, bool] = {}  # with whether it is for a write of our own
        for run in sorted(runs):
            self._sources.review(run)
            if run not in self._audiences:
                drivers = (each.driver for each in self._among(self.policy.audience(run)).values())
                self._audiences[run] = [
                    d
                    for d in drivers
                    if run in d.session.shared or self.policy.shares(d.session.peer, run)
                ]
            for driver in self._audiences[run]:
                if driver.session.changed(run):
                    due[driver] = due.get(driver) or run.log == self.logs.own
        for driver, is_own in due.items():
            (driver.push if is_own else driver.wake)()

    def reconsider(
        self, devices: Iterable[bytes] | None = None, channels: Iterable[bytes] | None = None
    ) -> None:
        """Apply a policy that has changed to the open connections, or to those of some devices.

        With `channels`, its answers about the runs of all other channels must be as they were.
        """
        channels = None if channels is None else dict.fromkeys(channels)
        self._audiences.clear()
        for device, attached in self._among(devices).items():
            try:
                if attached.credential != self.policy.credential(device):
                    raise Unavailable("connecting again, to say hello anew")
                attached.driver.session.reconsider(channels)
                attached.driver.wake()
            except KithError as error:
                attached.driver.close(error)

    def pause(self, paused: bool = True) -> None:
        """Close every connection and take none, or start taking them again."""
        self.paused = paused
        for follower in self._followers:
            follower.pause(paused)
        if paused:
            for attached in self._attached.values():
                attached.driver.close(Unavailable("sync is paused"))
        self.connections.fire()

    async def serve(self, listening: socket.socket) -> None:
        """Take TCP connections on a socket from `bind`, until cancelled."""
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening))
        await trio.serve_listeners(self.answer, [listener])

    async def answer(self, stream: trio.abc.Stream) -> None:
        """Replicate over a stream that a peer opened, until it ends."""
        try:
            with suppress(KithError):
                other = self._cohosted
                with self._handshake():
                    keys = self.logs.key, self.former_keys(), other.logs.key if other else None
                    connection = await noise.answer(stream, *keys)
                called = other if other and connection.is_for_cohosted else self
                await called.replicate(connection, dialled=False)
        finally:
            await trio.aclose_forcefully(stream)

    @contextmanager
    def _handshake(self) -> Generator[None]:
        if self.paused:
            raise Unavailable("sync is paused")
        if len(self._handshakes) >= MAX_HANDSHAKES:
            oldest = next(iter(self._handshakes))
            del self._handshakes[oldest]
            oldest.cancel()
        with trio.move_on_after(HANDSHAKE_SECONDS) as scope:
            self._handshakes[scope] = None
            try:
                yield
            finally:
                self._handshakes.pop(scope, None)
        if scope.cancelled_caught:
            raise Unavailable("the handshake took too long")

    async def replicate(self, connection: Connection, *, dialled: bool) -> None:
        """Replicate over a connection from any carrier. Raises why it ended, and closes it."""
        device = connection.device
        try:
            with self._handshake():
                await self.prelude(connection)
                hello = Hello(self._boot, self.policy.credential(device))
                peer, boot = await greet(
                    connection, self.policy, hello, self.doormen, dialled=dialled
                )
            driver = Driver(self.logs, self.policy, peer, connection, self.answerers, self._sources)
            attached = _Attached(
                driver, boot, self.logs.own if dialled else device, hello.credential
            )
            self._attach(device, attached)
            try:
                logger.info("connected to %s", to_did(device))
                self.greetings += 1
                self.greeted(peer)
                error = await driver.run()
            finally:
                if self._attached.get(device) is attached:
                    del self._attached[device]
                self._connections_changed()
            level = logging.WARNING if isinstance(error, Malformed | StoreFailed) else logging.INFO
            logger.log(level, "dropped %s: %s", to_did(device), error)
            raise error
        except KithError:
            raise
        except Exception as fault:
            logger.exception("the connection to %s failed", to_did(device))
            raise Unavailable("a fault in this node ended the connection: see its log") from fault
        finally:
            await connection.aclose()

    async def prelude(self, connection: Connection) -> None:
        """For a subclass whose peers have something to settle before their hellos."""

    def _attach(self, device: bytes, new: _Attached) -> None:
        if self.paused or device == self.logs.own:
            raise Unavailable("sync is paused" if self.paused else "that is this very device")
        if old := self._attached.get(device):
            # When both dial at once, both keep the call of the lower key. Otherwise the old
            # connection is one that the peer has given up or lost.
            error = Unavailable("another connection to that device is open")
            if old.boot == new.boot and old.dialler < new.dialler:
                raise error
            self._attached.pop(device).driver.close(error)
        self._attached[device] = new
        guests = [
            device
            for device, attached in self._attached.items()
            if self.policy.standing(attached.driver.session.peer) is not Standing.FRIEND
        ]
        for guest in guests[:-MAX_GUESTS]:
            self._attached.pop(guest).driver.close(Unavailable("too many strangers are connected"))
        self._connections_changed()

    def _connections_changed(self) -> None:
        self._audiences.clear()
        self.connections.fire()

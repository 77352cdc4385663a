"""The carrier for peers behind NAT: an iroh stream, which is direct if a hole can be punched.

Noise runs inside it as over TCP. So iroh's key need not be the one that signs the log.
"""

import ctypes
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

import iroh
import trio
from iroh import iroh_ffi

from ..base.errors import Unavailable
from ..base.tasks import background
from .carrier import Relayed

_ALPN = b"kithmesh"
_READ_BYTES = 256 << 10
_OPEN_SECONDS = 10
_CLOSE_SECONDS = 1
_HEAD_START_SECONDS = 2
_MAX_OPENING = 128


class _Future:
    """With `_Loop`, as much of asyncio as iroh's bindings use."""

    def __init__(self) -> None:
        self.token, self._done, self._result = trio.lowlevel.current_trio_token(), trio.Event(), 0

    def cancelled(self) -> bool:
        return False

    def set_result(self, result: int) -> None:
        self._result = result
        self._done.set()

    def __await__(self) -> Generator[Any, None, int]:
        yield from self._done.wait().__await__()
        return self._result


class _Loop:
    create_future = _Future

    def call_soon_threadsafe(self, call: Callable[..., None], future: _Future, code: int) -> None:
        with suppress(trio.RunFinishedError):
            future.token.run_sync_soon(call, future, code)


def _write(self: Any, value: bytes) -> None:
    """The bindings copy one byte at a time, at 7 MB/s."""
    with self._reserve(len(value)):
        start = ctypes.addressof(self.rbuf.data.contents) + self.rbuf.len
        ctypes.memmove(start, bytes(value), len(value))


cast(Any, iroh_ffi).uniffi_set_event_loop(_Loop())
cast(Any, iroh_ffi)._UniffiRustBufferBuilder.write = _write


def _cause(error: iroh.IrohError) -> str:
    """Without the places in its source."""
    return " ".join(re.sub(r"(\bat |\()?\S+\.rs:[0-9:]+\)?", "", error.message()).split())[:200]


class Stream(trio.abc.Stream):
    """One of iroh's QUIC streams, as a trio stream."""

    def __init__(self, connection: iroh.Connection, both: iroh.BiStream) -> None:
        self._connection, self._sending, self._receiving = connection, both.send(), both.recv()
        self._feed, self._read = trio.open_memory_channel[bytes](1)
        self._rest = b""

    @property
    def path(self) -> str:
        chosen = next((each for each in self._connection.paths() if each.is_selected), None)
        if chosen is None:
            return "relayed"
        where = re.sub("^(ip|relay):", "", chosen.remote_addr)
        return f"relayed {where}" if chosen.is_relay else f"punched {where}"

    async def pump(self) -> None:
        """A read that is cancelled loses its bytes, so this one task makes them all."""
        with self._feed, suppress(iroh.IrohError, trio.BrokenResourceError):
            while data := await self._receiving.read(_READ_BYTES):
                await self._feed.send(data)

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        data = self._rest or await anext(self._read, b"")
        self._rest = data[max_bytes:] if max_bytes else b""
        return data[:max_bytes]

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            await self._sending.write_all(bytes(data))
        except iroh.IrohError:
            raise trio.BrokenResourceError from None

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        """Unlike TCP, QUIC drops what is unsent when it closes."""
        self._read.close()
        with trio.move_on_after(_CLOSE_SECONDS, shield=True), suppress(iroh.IrohError):
            await self._sending.finish()
            await self._sending.stopped()
        self._connection.close(0, b"")


class Quic:
    """An iroh endpoint, which calls and is called through relays."""

    def __init__(
        self, endpoint: iroh.Endpoint, relays: Sequence[str], nursery: trio.Nursery
    ) -> None:
        self._endpoint, self._relays, self._nursery = endpoint, relays, nursery
        self._opening, self._outside = 0, None

    @property
    def relay(self) -> str | None:
        """The one at which it can be called."""
        return self._endpoint.addr().relay_url()

    async def seen_at(self, host: str) -> None:
        """Our IPv4 address from outside. Most NATs keep the port, which is then worth a try."""
        ports = [each for each in self._endpoint.bound_sockets() if not each.startswith("[")]
        if ports and (address := f"{host}:{ports[0].rpartition(':')[2]}") != self._outside:
            if self._outside:
                await self._endpoint.remove_external_addr(self._outside)
            await self._endpoint.add_external_addr(address)
            self._outside = address

    async def _stream(self, connection: iroh.Connection, *, dialled: bool) -> Stream:
        try:
            both = await (connection.open_bi() if dialled else connection.accept_bi())
        except BaseException:
            connection.close(0, b"")
            raise
        connection.set_max_concurrent_uni_streams(0)
        connection.set_max_concurrent_bi_streams(1)
        self._nursery.start_soon((stream := Stream(connection, both)).pump)
        return stream

    async def connect(self, to: Relayed) -> Stream:
        """One who shares our relays may have moved to another of them, so those are tried next."""
        made, errors = list[iroh.Connection](), list[str]()

        async def attempt(relay: str, delay: float) -> None:
            await trio.sleep(delay)
            try:
                address = iroh.EndpointAddr(iroh.EndpointId.from_bytes(to.key), relay, [])
                made.append(await self._endpoint.connect(address, _ALPN))
                nursery.cancel_scope.cancel()
            except iroh.IrohError as error:
                errors.append(_cause(error))

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(attempt, to.relay, 0)
                for relay in {*self._relays} - {to.relay} if to.relay in self._relays else ():
                    nursery.start_soon(attempt, relay, _HEAD_START_SECONDS)
            if made:
                return await self._stream(made.pop(0), dialled=True)
        except iroh.IrohError as error:
            errors.append(_cause(error))
        finally:
            for spare in made:
                spare.close(0, b"")
        raise Unavailable(errors[0])

    async def serve(self, answer: Callable[[Stream], Awaitable[None]]) -> None:
        async def take(incoming: iroh.Incoming) -> None:
            stream = None
            with trio.move_on_after(_OPEN_SECONDS), suppress(iroh.IrohError):
                stream = await self._stream(
                    await (await incoming.accept()).connect(), dialled=False
                )
            self._opening -= 1
            if stream:
                await answer(stream)

        async with trio.open_nursery() as nursery:
            while incoming := await self._endpoint.accept_next():
                if self._opening < _MAX_OPENING:
                    self._opening += 1
                    nursery.start_soon(take, incoming)


@asynccontextmanager
async def open_quic(seed: bytes, relays: Sequence[str]) -> AsyncGenerator[Quic]:
    """It talks to these relays and to those that it is told to call, and asks routers by UPnP."""
    try:
        options = iroh.EndpointOptions(
            preset=iroh.preset_minimal(),
            secret_key=seed,
            alpns=[_ALPN],
            relay_mode=iroh.RelayMode.custom_from_urls(list(relays)),
        )
        endpoint = await iroh.Endpoint.bind(options)
    except iroh.IrohError as error:
        raise Unavailable(f"iroh did not start: {_cause(error)}") from None
    try:
        async with background() as nursery:
            yield Quic(endpoint, relays, nursery)
    finally:
        with trio.move_on_after(_CLOSE_SECONDS, shield=True):
            await endpoint.close()

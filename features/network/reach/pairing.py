"""Two people becoming contacts by a few words. One guess at the words ends the code."""

import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Conflict, Forbidden, Invalid, KithError, NotFound, Unavailable
from ....base.signal import Signal
from ....base.tasks import background
from ....crypto import SigningKey, derive
from ....crypto.codes import Code
from ....store import Store
from ....sync import Endpoint, bind, tcp
from ....sync.carrier import Relayed
from ....sync.meeting import Meeting, WrongCode
from ...contract import OWNER, Activity, Service, Setup, background_task, operation, provides
from ...core.audit import AuditTrail
from ...core.contacts import Contact, Contacts
from ...core.identity import Identity
from ...core.tickets import now_of
from ..connections import Network
from .reach import Reach
from .settings import SettingsFile
from .values import Pairing

CODE_SECONDS = 600
_FIND_SECONDS = 20
_MEETING_SECONDS = 10
_AT_ONCE = 16
_SERVICE = "kithpair"

_Answer = Callable[[trio.abc.Stream], Awaitable[None]]


def _name(code: Code) -> str:
    return derive(code.place, "name")[:8].hex()


@dataclass(eq=False)
class Pairings(Service):
    """Short codes, by which two people who can talk to each other become contacts."""

    part = "pairings"

    store: Store
    setup: Setup
    identity: Identity
    contacts: Contacts
    audit: AuditTrail
    network: Network
    settings: SettingsFile

    def __post_init__(self) -> None:
        self._nursery: trio.Nursery | None = None
        at = self.setup.listens_at
        self._host = at.host if at and at.host != "::" else tcp.ANYWHERE
        self._current: Pairing | None = None
        self._scope, self._changed = trio.CancelScope(), Signal()

    @provides(Reach.settings_changed)
    def _end_code(self) -> None:
        """The code was made for the old settings, and would keep their traffic going."""
        self._scope.cancel()

    @background_task(Activity.LISTENING)
    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        async with trio.open_nursery() as self._nursery:
            task_status.started()
            await trio.sleep_forever()

    def _check_online(self) -> None:
        if self.network.paused:
            raise Conflict("sync is paused: run `kith sync resume`")

    @operation("POST /pairing", OWNER, id="start_pairing")
    async def start(self) -> Pairing:
        """Make a short code for another to `join`, in place of any earlier one."""
        if self._nursery is None:
            raise Conflict("only a node that listens can make a code: run `kith up`")
        self._check_online()
        self._scope.cancel()
        self._scope = trio.CancelScope()
        return await self._nursery.start(self._offer, self._scope)

    @operation("GET /pairing", OWNER, id="get_pairing")
    async def get(self, *, wait: Annotated[float, Field(ge=0, le=600)] = 0) -> Pairing:
        """The latest code, once it has ended or `wait` seconds have passed."""
        if (asked := self._current) is not None:
            with trio.move_on_after(wait):
                await self._changed.until(
                    lambda: self._current is not asked or asked.state != "waiting"
                )
        if self._current is None:
            raise NotFound("there is no code: `kith pair` makes one")
        return self._current

    @operation("DELETE /pairing", OWNER, id="cancel_pairing")
    async def cancel(self) -> Pairing:
        """End the latest code now."""
        self._scope.cancel()
        return await self.get(wait=_MEETING_SECONDS)

    def _own_address(self) -> str:
        if self._host != tcp.ANYWHERE:
            return self._host
        hosts = [e.ip for e in tcp.interfaces() if e.version == 4 and not e.is_loopback]
        return tcp.outward() or str(next(iter(hosts), "127.0.0.1"))

    @asynccontextmanager
    async def _reachable(self, answer: _Answer) -> AsyncGenerator[Code]:
        if ":" in self._host:
            raise Invalid("a code needs an IPv4 address: listen on one, or use `kith invite`")
        async with AsyncExitStack() as stack:
            listening = stack.enter_context(bind(Endpoint(self._host, 0)))
            port, is_direct = listening.getsockname()[1], self.settings.now.mode == "direct"
            code = Code.new((self._own_address(), port) if is_direct else None)
            if not is_direct:
                from ....sync.mdns import Mdns

                mdns = await stack.enter_async_context(Mdns.open(_SERVICE, self._host))
                await mdns.announce(_name(code), port)
            quic = None
            if self.settings.has_relays:
                from ....sync.quic import open_quic

                quic = await stack.enter_async_context(open_quic(code.place, self.settings.relays))
            async with background() as nursery:
                listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening))
                nursery.start_soon(trio.serve_listeners, answer, [listener])
                if quic:
                    nursery.start_soon(quic.serve, answer)
                yield code

    async def _offer(self, scope: trio.CancelScope, task_status: trio.TaskStatus[Pairing]) -> None:
        room, ended = trio.Semaphore(_AT_ONCE), trio.Event()
        guesser: trio.abc.Stream | None = None

        def end(**outcome: object) -> None:
            if self._current is offered:
                self._current = offered.model_copy(update=outcome)
                self._changed.fire()
            ended.set()

        async def answer(stream: trio.abc.Stream) -> None:
            def spend() -> None:
                nonlocal guesser
                if guesser:
                    raise Unavailable("the code is used")
                guesser = stream

            outcome: dict[str, object] = {"state": "wrong"}
            with trio.move_on_after(_MEETING_SECONDS):
                try:
                    async with room:
                        meeting = await Meeting.over(stream, dialled=False)
                        if not self.network.paused and await meeting.compare([code.place]):
                            contact = await self._bond(meeting, code, spend)
                            outcome = {"state": "paired", "contact": contact}
                except WrongCode:
                    pass
                except KithError as error:
                    outcome = {"state": "failed", "error": str(error)}
            await trio.aclose_forcefully(stream)
            if guesser is stream:
                end(**outcome)

        async with self._reachable(answer) as code:
            expires = datetime.fromtimestamp(now_of(self.store) + CODE_SECONDS, UTC)
            offered = self._current = Pairing(code=str(code), expires_at=expires, state="waiting")
            self._changed.fire()
            task_status.started(offered)
            with scope, trio.move_on_after(CODE_SECONDS):
                await ended.wait()
            end(state="expired")

    async def _bond(
        self, meeting: Meeting, code: Code, spend: Callable[[], None], alias: str | None = None
    ) -> Contact:
        await meeting.prove(str(code).encode(), spend)
        card, _ = await meeting.swap_cards(self.store.logs.key, self.identity.link())
        noted = self.audit.post("pairing.made", peer=card.certificate.address)
        # The other side has our card by now, and makes a contact of us whatever happens here.
        with trio.CancelScope(shield=True):
            await self.contacts.add_with(str(card), alias, noted)
        return self.contacts.get(card.certificate.address)

    @operation("POST /pairing/join", OWNER, id="join_pairing", body="PairingCode")
    async def join(self, code: str, alias: str | None = None) -> Contact:
        """Become a contact of the one who made the code."""
        parsed = Code.parse(code)
        self._check_online()
        if alias:
            self.contacts.people.check_alias(alias, "")
        async with self._meeting(parsed) as meeting:
            try:
                with trio.fail_after(_MEETING_SECONDS):
                    return await self._bond(meeting, parsed, lambda: None, alias)
            except WrongCode:
                raise Forbidden(
                    "that code is wrong, and has now ended: ask for a new one"
                ) from None
            except trio.TooSlowError:
                raise Unavailable("the other side stopped answering: ask for a new code") from None

    @asynccontextmanager
    async def _meeting(self, code: Code) -> AsyncGenerator[Meeting]:
        """Meet the first node that knows the code's place, which is its first words."""
        if not (address := code.address) and self.settings.now.mode == "direct":
            raise Conflict(
                "that code has no address in it: run `kith network lan` if you share a network, "
                "or else `kith network internet`"
            )
        met, done = list[Meeting](), trio.Event()

        async def attempt(connect: Callable[[], Awaitable[trio.abc.Stream]]) -> None:
            with suppress(KithError):
                async with await connect() as stream:
                    meeting = await Meeting.over(stream, dialled=True)
                    if await meeting.compare([code.place]):
                        met.append(meeting)
                        done.set()
                        await trio.sleep_forever()
            if address:
                done.set()

        async def on_lan() -> None:
            from ....sync.mdns import Mdns

            with suppress(Unavailable):
                async with Mdns.open(_SERVICE) as mdns:
                    mdns.browse()
                    await mdns.changed.until(lambda: _name(code) in mdns.found)
                    await attempt(lambda: tcp.connect(str(mdns.found[_name(code)])))

        async def by_relays() -> None:
            from ....sync.quic import open_quic

            key, relays = SigningKey(code.place).public, self.settings.relays
            async with open_quic(secrets.token_bytes(32), relays) as quic:
                await attempt(lambda: quic.connect(Relayed(key, relays[0])))

        async with background() as nursery:
            if address:
                nursery.start_soon(attempt, lambda: tcp.connect(str(Endpoint(*address))))
            else:
                nursery.start_soon(on_lan)
                if self.settings.has_relays:
                    nursery.start_soon(by_relays)
            with trio.move_on_after(_FIND_SECONDS):
                await done.wait()
            if not met:
                raise NotFound(
                    "nobody is waiting with that code: check its first words, and that "
                    "`kith pair` still runs there and can be reached"
                )
            yield met[0]

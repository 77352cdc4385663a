"""One call at a time. Its signals are questions on a connection, which are never logged.

The caller rings each of the other's devices, and the first to accept gets the call. When it is
over, the caller writes its record, so one who was away learns of it too.
"""

import logging
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import trio
from pydantic import Field, ValidationError

from ....base.errors import Conflict, Forbidden, Invalid, KithError, NotFound
from ....base.signal import Signal
from ....base.tasks import background
from ....store import Store
from ....sync import Peer
from ....sync.questions import Questions
from ...contract import (
    HOST,
    OWNER,
    Feature,
    Register,
    Service,
    Value,
    background_task,
    multiport,
    operation,
    provides,
)
from ...core.access import Access, Credential
from ...core.contacts import Contacts, Trust
from ...core.peers import Peers
from ...core.policy import Action, allows
from ...network.connections import Network
from ..messages import Messages
from .values import Outcome, Sdp, Servers, VoiceCall

TOPIC, RECORD, SERVERS = "voice", "call", "kith.voice"
RING_SECONDS = 60.0
# A call ends after this long without a sign from its page, as when that was closed.
SILENCE_SECONDS = 30.0
_ASK_SECONDS, _AGAIN_SECONDS = 10, 1
_YES, _BUSY = b"yes", b"busy"

logger = logging.getLogger("kithmesh.calls")


class _Signal(Value):
    """What one node tells another about a call."""

    kind: Literal["ring", "accept", "end"]
    id: str = Field(pattern="^[0-9a-f]{32}$")
    sdp: Sdp | None = None
    outcome: Outcome | None = None


@dataclass
class _Line:
    """This node's side of a call."""

    shown: VoiceCall
    offer: str | None = None  # one's own
    device: bytes | None = None  # the other side's, once it is known
    began: float = field(default_factory=trio.current_time)
    heard: float = field(default_factory=trio.current_time)
    answered: float | None = None
    is_accepting: bool = False
    has_rung: bool = False
    is_told: bool = False  # whether the other side knows that the call is over


class Calls(Service):
    """Voice calls with direct contacts, one at a time. The sound goes between their browsers."""

    part = "calls"

    def __init__(
        self, store: Store, contacts: Contacts, access: Access, network: Network, messages: Messages
    ) -> None:
        self._store, self._contacts, self._access = store, contacts, access
        self._network, self._messages = network, messages
        self._servers = Register(store, SERVERS, Servers)
        self._current: _Line | None = None
        self._begin, self._begun = trio.open_memory_channel[_Line](float("inf"))
        self.changed = Signal()

    @multiport
    def on_ring(self, call: VoiceCall, /) -> None:
        """Called when a call comes in."""

    @operation("GET /voice/servers", OWNER, id="get_servers")
    def servers(self) -> Servers:
        """The STUN and TURN servers for calls, of which there are none until you name some."""
        return self._servers.all.get("servers") or Servers()

    @operation("PUT /voice/servers", HOST, id="set_servers")
    async def set_servers(self, servers: Servers) -> Servers:
        """Name the STUN and TURN servers that all of your devices use for calls."""
        if any(
            s.url.startswith("turn") and not (s.username and s.credential) for s in servers.servers
        ):
            raise Invalid("a TURN server needs a username and a credential")
        await self._store.write(self._servers.post("servers", servers))
        return servers

    @property
    def latest(self) -> VoiceCall | None:
        return self._current and self._current.shown

    @operation("GET /voice/calls", OWNER, id="latest_call")
    def recent(self) -> list[VoiceCall]:
        """The latest call since the node started, if there is one."""
        return [self.latest] if self.latest else []

    @property
    def _is_busy(self) -> bool:
        return bool(self._current and self._current.shown.state != "ended")

    def _may_call(self, peer: str) -> bool:
        record = self._contacts.people.record(peer)
        return (
            peer != self._store.me
            and record.trust is Trust.DIRECT
            and allows(record, Action.MESSAGE)
        )

    def _open(self, line: _Line) -> VoiceCall:
        self._current = line
        self._begin.send_nowait(line)
        self.changed.fire()
        return line.shown

    def _set(self, line: _Line, **changes: object) -> None:
        if line.shown.state != "ended":
            line.shown = line.shown.model_copy(update=changes)
            self.changed.fire()

    def _end(self, line: _Line, outcome: Outcome) -> None:
        self._set(
            line, state="ended", sdp=None, outcome=outcome if line.answered is None else "answered"
        )

    def _get(self, id: str) -> _Line:
        if not self._current or self._current.shown.id != id:
            raise NotFound("that call is over")
        return self._current

    @operation("POST /voice/calls", OWNER, id="start_call", body="Dialling")
    def start(self, to: str, sdp: Sdp) -> VoiceCall:
        """Ring a direct contact, with a WebRTC offer."""
        if not self._may_call(peer := self._contacts.resolve(to)):
            raise Forbidden("only a direct contact can be called: see `kith contacts`")
        if self._is_busy:
            raise Conflict("you are in a call: hang up first")
        call = VoiceCall(
            id=secrets.token_hex(16), peer=peer, outgoing=True, state="ringing", sdp=None
        )
        return self._open(_Line(call, sdp))

    @operation("POST /voice/calls/{call}/accept", OWNER, id="accept_call", body="Accepting")
    async def accept(self, id: str, sdp: Sdp) -> VoiceCall:
        """Accept a call that is ringing here, with a WebRTC answer."""
        line = self._get(id)
        if line.shown.outgoing or line.shown.state != "ringing" or line.is_accepting:
            raise Conflict("that call is not ringing here")
        line.is_accepting, said = True, list[bytes | None]()
        # Shielded, or the caller could be left in a call that this side knows nothing of.
        with trio.CancelScope(shield=True):
            said = await self._tell(line, _Signal(kind="accept", id=id, sdp=sdp))
        if _YES in said:
            line.answered = line.heard = trio.current_time()
            self._set(line, state="active")
        else:
            self._end(line, "missed")
        return line.shown

    @operation("DELETE /voice/calls/{call}", OWNER, id="hang_up")
    def hang_up(self, id: str) -> VoiceCall:
        """Hang up a call, or reject one that is ringing here."""
        self._end(line := self._get(id), "missed" if line.shown.outgoing else "rejected")
        return line.shown

    @operation("POST /voice/calls/{call}/keep", OWNER, id="keep_call")
    def keep(self, id: str) -> VoiceCall:
        """Say that a page still holds a call, which otherwise ends after 30 seconds."""
        (line := self._get(id)).heard = trio.current_time()
        return line.shown

    @provides(Peers.answer_question, TOPIC)
    async def _hear(self, peer: Peer, body: bytes) -> bytes | None:
        owner, line = Credential.of(peer).owner, self._current
        try:
            signal = _Signal.model_validate_json(body)
        except ValidationError:
            return None
        if self._access.is_revoked(peer) or not self._may_call(owner):
            return None
        is_ours = line and (line.shown.id, line.shown.peer) == (signal.id, owner)
        if signal.kind == "ring" and signal.sdp and not is_ours:
            if self._is_busy:
                return _BUSY
            call = VoiceCall(
                id=signal.id, peer=owner, outgoing=False, state="ringing", sdp=signal.sdp
            )
            self.on_ring(self._open(_Line(call, device=peer.device)))
            return _YES
        if not line or not is_ours or line.device not in (None, peer.device):
            return None
        if signal.kind == "end":
            line.is_told = line.device is not None
            is_refusal = line.shown.outgoing and signal.outcome == "rejected"
            is_taken = not line.shown.outgoing and signal.outcome == "elsewhere"
            self._end(line, "rejected" if is_refusal else "elsewhere" if is_taken else "missed")
        elif signal.kind == "accept" and signal.sdp and line.shown.outgoing:
            if line.shown.state != "ringing":
                return None
            line.device, line.answered = peer.device, trio.current_time()
            self._set(line, state="active", sdp=signal.sdp)
        return _YES

    async def _tell(
        self, line: _Line, signal: _Signal, *, others: bool = False
    ) -> list[bytes | None]:
        """Signal the device that has the call, or all while none has; with `others`, the rest."""
        said: list[bytes | None] = []

        async def ask(device: Questions) -> None:
            with suppress(KithError):
                said.append(await device.ask(TOPIC, signal.model_dump_json().encode()))

        with trio.move_on_after(_ASK_SECONDS):
            async with trio.open_nursery() as nursery:
                for each in await self._network.questions_to(line.shown.peer):
                    if (line.device in (None, each.peer.device)) != others:
                        nursery.start_soon(ask, each)
        return said

    async def _ring(self, line: _Line) -> None:
        """Ring again and again, so as to reach a device that comes online meanwhile."""
        self._network.seek([line.shown.peer])
        while line.shown.state == "ringing":
            said = await self._tell(line, _Signal(kind="ring", id=line.shown.id, sdp=line.offer))
            line.has_rung |= _YES in said
            if _BUSY in said and line.shown.state == "ringing":
                return self._end(line, "busy")
            with trio.move_on_after(_AGAIN_SECONDS):
                await self.changed.until(lambda: line.shown.state != "ringing")
        if line.shown.state == "active":
            await self._tell(
                line, _Signal(kind="end", id=line.shown.id, outcome="elsewhere"), others=True
            )
        return None

    def _is_overdue(self, line: _Line) -> bool:
        now, call = trio.current_time(), line.shown
        has_page = call.outgoing or call.state == "active"
        return (
            (call.state == "ringing" and now - line.began >= RING_SECONDS)
            or (has_page and now - line.heard >= SILENCE_SECONDS)
            or not self._may_call(call.peer)
        )

    async def _see_through(self, line: _Line) -> None:
        """Watch a call until it ends, then record it and tell the other side."""
        async with background() as nursery:
            if line.shown.outgoing:
                nursery.start_soon(self._ring, line)
            while line.shown.state != "ended":
                with trio.move_on_after(_AGAIN_SECONDS):
                    await self.changed.wait()
                if self._is_overdue(line):
                    self._end(line, "missed")
        if (call := line.shown).outgoing:
            seconds = 0 if line.answered is None else round(trio.current_time() - line.answered)
            try:
                await self._messages.send(
                    call.peer, RECORD, {"outcome": call.outcome, "seconds": seconds}
                )
            except KithError as error:
                logger.warning("a call was not recorded: %s", error)
        over = _Signal(kind="end", id=call.id, outcome=call.outcome)
        with trio.move_on_after(RING_SECONDS):
            while not line.is_told:
                line.is_told = bool(await self._tell(line, over)) or not (
                    line.has_rung or line.device
                )
                await trio.sleep(_AGAIN_SECONDS)

    @background_task()
    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            async for line in self._begun:
                nursery.start_soon(self._see_through, line)


FEATURE = Feature("calls", services=[Calls], tag="voice")

"""Checking a running node, and saying what to do about each thing that is wrong."""

import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import trio

from ....base.errors import KithError, StoreFailed
from ....crypto import to_did
from ....store import Channel, Store
from ....store.channels.clocks import EARLIEST_MS
from ....sync import Peer, Questions, Standing
from ....sync.carrier import Relayed
from ...contract import OWNER, Service, Setup, Supervisor, operation, provides
from ...core.access import Access, Credential
from ...core.contacts import Contacts, Trust
from ...core.peers import Peers
from ...core.tickets import now_of
from ..connections import Network, PeerStatus
from ..mailboxes import Mailbox, Mailboxes
from ..reach import Reach
from . import home
from .values import Finding, Health, Level

_CLOCK, _DAMAGED = "clock", "damaged"
_ASK_SECONDS = 2
_WHOSE_FAULT = "their writer is faulty, or runs a newer release"
_HELD_UP = "{:,} entries cannot come, since their device's copy is damaged: run `kith repair` there"
# Links last 15 minutes, by the clocks of both sides.
_SKEW_SECONDS = 120


@dataclass(eq=False)
class Doctor(Service):
    """Finds out what is wrong with a node, and repairs damage to its home."""

    part = "doctor"

    store: Store
    setup: Setup
    supervisor: Supervisor
    contacts: Contacts
    access: Access
    peers: Peers
    network: Network
    reach: Reach
    mailboxes: Mailboxes

    @property
    def _now(self) -> int:
        return max(0, now_of(self.store))

    @provides(Peers.answer_question, _CLOCK)
    async def _tell_time(self, peer: Peer, _: bytes) -> bytes | None:
        return self._now.to_bytes(8) if self.access.standing(peer) is Standing.FRIEND else None

    @provides(Peers.answer_question, _DAMAGED)
    async def _tell_damage(self, peer: Peer, _: bytes) -> bytes | None:
        """Whether something that the peer lacks is held up by damage here."""
        session, damage = self.peers.session(peer.device), self.store.logs.damage
        return b"\1" if session and any(map(session.refuses, damage.copy())) else None

    async def _ask_all(self, topic: str) -> dict[Peer, bytes]:
        answers: dict[Peer, bytes] = {}

        async def ask(questions: Questions) -> None:
            with suppress(KithError):
                if answer := await questions.ask(topic, b""):
                    answers[questions.peer] = answer

        with trio.move_on_after(_ASK_SECONDS):
            async with trio.open_nursery() as nursery:
                for questions in self.peers.questions:
                    nursery.start_soon(ask, questions)
        return answers

    @operation("GET /doctor", OWNER, id="doctor")
    async def check(self) -> Health:
        """Check the store, the disk, permissions and the clock, and say why a peer is not syncing.

        It verifies every stored entry, so it takes as long as `verify`.
        """
        directory = self.store.directory
        findings = [*await self._check_store(), home.disk(directory), home.permissions(directory)]
        findings += [await self._check_clock(), *self._check_device(), *self._check_reach()]
        boxes = self.mailboxes.list().items
        findings += *self._check_owner_key(), *map(_check_mailbox, boxes)
        held = {owner for box in boxes if _is_working(box) for owner in box.owners}
        damaged = {Credential.of(peer).owner for peer in await self._ask_all(_DAMAGED)}
        for peer in self.network.peers():
            level, detail = self._diagnose(peer)
            if peer.address in damaged:
                level, detail = "problem", _HELD_UP.format(peer.to_receive)
            if peer.address in held and not peer.connected:
                level, detail = "ok", "away, and their mailbox holds what is sent to them"
            findings.append(Finding(check="peer", level=level, detail=detail, peer=peer.address))
        return Health.of(findings)

    async def _check_store(self) -> list[Finding]:
        count, damage = await self.store.verify()
        mended = ", ".join(await self.store.views_check.run(are_logs_sound=not damage))
        damage += await self.store.verify_hosted()
        (waiting, skipped), malformed = self.store.engine.unused(), self.store.engine.malformed()
        said: list[tuple[object, Level, str]] = [
            (not damage, "ok", f"{count:,} entries verify"),
            (damage, "problem", str(damage[0].error()) if damage else ""),
            *((True, "problem", str(blob.error())) for blob in await self.store.blobs.verify()),
            (mended, "problem", f"damage in {mended} was found and mended: check the disk"),
            (malformed, "warning", f"{malformed:,} malformed events are ignored: {_WHOSE_FAULT}"),
            (waiting, "warning", f"{waiting:,} wait for a key or a payload: sync with more peers"),
            (skipped, "warning", f"{skipped:,} cannot be used: a peer may run a newer release"),
        ]
        return [
            Finding(check="store", level=level, detail=text) for is_so, level, text in said if is_so
        ]

    def _check_owner_key(self) -> Iterator[Finding]:
        try:
            self.setup.owner()
        except StoreFailed as error:
            yield Finding(check="device", level="problem", detail=str(error))

    async def _check_clock(self) -> Finding:
        now, answers = self._now, await self._ask_all(_CLOCK)
        offsets = [now - int.from_bytes(said[:8]) for said in answers.values()]
        if self._now * 1000 < EARLIEST_MS:
            return Finding(check="clock", level="problem", detail="it is years behind: set it")
        if not offsets:
            return Finding(check="clock", level="ok", detail="no peer is connected to compare with")
        if abs(offset := statistics.median_low(offsets)) <= _SKEW_SECONDS:
            return Finding(check="clock", level="ok", detail="it agrees with the connected peers")
        detail = (
            f"it is {abs(offset) // 60:,} minutes {'ahead of' if offset > 0 else 'behind'} the "
            "connected peers: set whichever is wrong, or links seem to have expired"
        )
        return Finding(check="clock", level="warning", detail=detail)

    def _check_device(self) -> Iterator[Finding]:
        store, logs = self.store, self.store.logs
        if self.contacts.is_this_device_revoked:
            detail = "it was revoked: link a new home with `kith device link`"
            yield Finding(check="device", level="problem", detail=detail)
        elif logs.is_closed(logs.own):
            yield Finding(check="device", level="problem", detail=store.succession.obstacle)
        for log in sorted(logs.forked):
            mended = (
                "this home sends again what it wrote"
                if log in store.former
                else "its owner's new device sends again what it wrote"
            )
            why = "was damaged" if log in logs.given_up else "has two histories"
            detail = f"the log of {to_did(log)} {why} and is stopped: {mended}"
            yield Finding(check="device", level="warning", detail=detail)
        for crash in self.supervisor.crashes:
            times = "once" if crash.count == 1 else f"{crash.count:,} times"
            detail = f"{crash.feature} crashed {times} in {crash.where} ({crash.error})"
            yield Finding(
                check="device", level="warning", detail=f"{detail}: see the node's output"
            )

    def _check_reach(self) -> Iterator[Finding]:
        now = self.reach.get()
        for part, how in (now.working | now.failing).items():
            level = "warning" if part in now.failing else "ok"
            yield Finding(check="network", level=level, detail=f"{part}: {how}")

    def _diagnose(self, peer: PeerStatus) -> tuple[Level, str]:
        if self.network.paused:
            return "warning", "sync is paused: run `kith sync resume`"
        if not peer.connected:
            return "warning", _why_apart(peer)
        if self._is_held_back(peer.address):
            return "warning", (
                "they take no more from you: ask them to accept you as a contact, "
                "and to run `kith doctor`"
            )
        if self.access.has_had_share(peer.address):
            return "warning", "they have stored all that one owner may here, so no more is taken"
        if peer.synced:
            return "ok", f"in sync, by {', '.join(peer.paths)}"
        return "ok", f"syncing: {peer.to_receive:,} to receive, {peer.to_send:,} to send"

    def _is_held_back(self, address: str) -> bool:
        logs, channel = self.store.logs, Channel.between(self.store.me, address).id
        sessions = self.peers.sessions
        theirs = [each for each in sessions if Credential.of(each.peer).owner == address]
        return any(
            run.channel == channel and run not in logs.damage and session.refuses(run)
            for run in logs.runs_of(logs.own)
            for session in theirs
        )


def _is_working(box: Mailbox) -> bool:
    return box.state in ("synced", "syncing") and not box.error


def _check_mailbox(box: Mailbox) -> Finding:
    whose = "yours" if box.own else "a contact's"
    detail = f"{whose} at {', '.join(box.endpoints)} is {box.state}"
    if _is_working(box):
        return Finding(check="mailbox", level="ok", detail=detail)
    detail += f" ({box.error})" if box.error else ""
    return Finding(check="mailbox", level="warning", detail=f"{detail}: see `kith mailbox list`")


def _why_apart(peer: PeerStatus) -> str:
    if peer.trust is not Trust.DIRECT and not peer.endpoints:
        return "not connected, and no direct contact, so not sought: `kith trust PEER direct`"
    if not peer.endpoints:
        return peer.search or (
            "looking for them"
            if peer.searching
            else "no address of theirs is known: `kith add` their card, have them dial you, "
            "or both run `kith network internet`"
        )
    where = ", ".join(peer.endpoints)
    if peer.error is None:
        return f"not connected yet: trying {where}"
    if "not taking" in peer.error:
        return "their node refuses you: it is paused, has blocked you, or has too many requests"
    if "another device" in peer.error:
        return f"another node, or a paused one, answers at {where}: `kith add` a new card of theirs"
    tried = (why if at in why else f"{_way(at)}: {why}" for at, why in peer.errors.items())
    causes = "; ".join(filter(None, [*tried, peer.search])) or peer.error
    return f"{causes}: check that their node runs and can be reached, or `kith add` a new card"


def _way(endpoint: str) -> str:
    return relayed.relay if (relayed := Relayed.parse(endpoint)) else endpoint

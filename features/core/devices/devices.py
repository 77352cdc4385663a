"""Linking, listing and revoking the owner's devices, and taking over from one."""

import itertools
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from ....crypto import from_did, to_did
from ....crypto.did import SCHEME
from ....crypto.linking import Petition
from ....crypto.links import MAX_NAME
from ....store import Channel, Event, Kind, Post, Snapshot, Store, View
from ....store.channels import CERTIFICATES
from ....store.channels.validity import count_void, revoked_from
from ....store.ownership import Ownership
from ....sync import Peer
from ...contract import (
    HOST,
    OWNER,
    Address,
    Feature,
    Service,
    Setup,
    Stream,
    Table,
    TypedProjection,
    Value,
    only_match,
    operation,
    provides,
    reacts_to,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from .. import tickets
from ..access import LOGS_PER_CONTACT
from ..contacts import fold
from ..cuts import CutWatcher, is_writing
from ..identity import Identity, check_name
from ..news import News
from ..peers import Peers
from ..tickets import Advertise, ExpiresIn, Invitation, IssuedTicket
from .values import LINK_SECONDS, DeviceInfo

_CUTS = "kith.cuts.devices"
TOPIC = "device"


class DeviceLink(IssuedTicket):
    """A link for one new device."""

    device: Address  # which alone decides on it, also if an heir posts this again
    owner_key: bool
    used: bool = False


class DeviceName(Value):
    """What a device is called, and whether it was given the owner key."""

    device: Address
    name: str
    owner_key: bool


DEVICES = Stream[DeviceLink | DeviceName](
    "kith.devices", [Kind.SELF], {"link": DeviceLink, "device": DeviceName}
)
LINKS = Table("links", DeviceLink)  # by device and digest
NAMES = Table("names", DeviceName)  # by device


class OwnDevices(TypedProjection):
    """The newest state of each link, and the newest name of each device."""

    name = "devices"
    events = DEVICES
    version = 3

    def update(self, event: Event, body: DeviceLink | DeviceName, view: View) -> None:
        if isinstance(body, DeviceLink):
            LINKS(view)[body.device, body.digest] = body
        else:
            NAMES(view)[body.device] = body


def default_name() -> str:
    return platform.node()[:MAX_NAME] or "device"


class Devices(Service):
    """The owner's devices."""

    part = "devices"

    def __init__(self, store: Store, setup: Setup, identity: Identity, peers: Peers) -> None:
        self._store, self._identity = store, identity
        self._ownership = Ownership(store, setup.owner)
        self._peers, self._own = peers, Channel.own(store.me)
        self._deciding = trio.Lock()
        self._cuts = CutWatcher(store, _CUTS, lambda cut: self._void_of(from_did(cut.writer)))

    def _naming(self, device: str, name: str, *, owner_key: bool) -> Post:
        return DEVICES.post(self._own, DeviceName(device=device, name=name, owner_key=owner_key))

    @reacts_to(CERTIFICATES)
    async def _name_restored(self, _: object) -> None:
        """Nobody linked a restored or copied home, and its owner must tell it from the original."""
        own, brought = to_did(self._store.logs.own), self._store.takeovers.brought
        if not brought or own in brought:
            return
        names = {each.device: each.name for each in self._all() if not each.revoked}
        if own not in names or names[own]:
            return
        stem = f"{default_name()[: MAX_NAME - 12]}-restored"
        numbered = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        name = next(each for each in numbered if each not in names.values())
        with suppress(Forbidden):  # without the owner key it was linked anew, and named then
            self._ownership.check()
            await self._store.write(self._naming(own, name, owner_key=True))

    @operation("POST /devices/links", HOST, id="link_device", body="NewDeviceLink")
    async def link(
        self,
        *,
        owner_key: Annotated[
            bool, Field(description="Give it the recovery phrase as well")
        ] = False,
        expires_in: ExpiresIn = LINK_SECONDS,
        advertise: Advertise = (),
    ) -> Invitation:
        """Make a single-use link for `kith device join`. Whoever uses it becomes you.

        The new device must be able to reach this one while it runs.
        """
        self._ownership.check()
        devices = self._all()
        if len(devices) >= LOGS_PER_CONTACT:
            raise TooLarge(f"an identity has at most {LOGS_PER_CONTACT} devices, revoked or not")
        invitation, ticket = tickets.issue_link(
            self._store,
            expires_in,
            lambda invite: replace(self._identity.link(invite, advertise), kind="device"),
        )
        here = to_did(self._store.logs.own)
        posts = [
            DEVICES.post(self._own, DeviceLink(**dict(ticket), device=here, owner_key=owner_key))
        ]
        if any(each.this and not each.name for each in devices):
            posts.append(self._naming(here, default_name(), owner_key=True))
        await self._store.write(*posts)
        return invitation

    @provides(Peers.answer_stranger, TOPIC)
    async def _let_in(self, peer: Peer, body: bytes) -> bytes | None:
        """The link is used up on disk before the new device is told anything."""
        petition, here = Petition.decode(peer.device, body), to_did(self._store.logs.own)
        async with self._deciding:
            with self._store.read() as snapshot:
                links = LINKS(snapshot.view(OwnDevices, self._own.id))
                outcome, issued = tickets.redeem(
                    self._store,
                    petition.ticket,
                    lambda digest: links.get((here, digest)),
                    lambda link, has_expired: {"used": link.used, "expired": has_expired},
                )
            if not issued or outcome != "accepted":
                return None
            certificate, welcome = self._ownership.certify(
                petition.application, with_phrase=issued.owner_key
            )
            await self._store.write(
                DEVICES.post(self._own, issued.model_copy(update={"used": True})),
                self._store.introduction(certificate),
                self._naming(
                    to_did(peer.device), check_name(petition.name), owner_key=issued.owner_key
                ),
            )
        return welcome

    @operation("POST /devices/{device}/revoke", HOST, id="revoke_device", body="Revoking")
    async def revoke(
        self,
        device: str,
        *,
        phrase: Annotated[str | None, Field(description="If this device has no owner key")] = None,
        keep_later: Annotated[
            bool, Field(description="Accept what came since it was revoked")
        ] = False,
    ) -> DeviceInfo:
        """Revoke a device by its name or key. What it wrote stays, as far as it is held here."""
        found = self._find(device)
        if found.this:
            raise Invalid("that is this very device: revoke it from another")
        if found.revoked and not keep_later:
            raise Conflict(
                "that device is revoked already: --keep-later accepts what has come from it since"
            )
        watch = self._cuts.watching(None, found.device)
        await self._ownership.revoke(from_did(found.device), phrase, watch)
        return self._find(found.device)

    @operation("POST /devices/take-over", HOST, id="take_over", body="TakingOver")
    async def take_over(
        self,
        device: Annotated[
            str | None, Field(description="By default, the one that was restored")
        ] = None,
    ) -> Sequence[DeviceInfo]:
        """Bring here the phones, vault, mirrors, agents, tools and jobs of a device that is gone.

        By default it is the one that this home was restored or copied from. Returns that device.
        """
        takeovers = self._store.takeovers
        holders = [takeovers.holder(self._find(device).device)] if device else takeovers.standing_by
        found = [each for each in self._all() if each.device in holders and not each.this]
        if running := next((each for each in found if each.connected), None):
            raise Conflict(f"{running.name or running.device} is running: stop its node first")
        await self._store.write(*(takeovers.claim(each.device) for each in found))
        return found

    def _void_of(self, device: bytes) -> int:
        store, count = self._store, 0
        with store.read() as snapshot:
            is_revoked = snapshot.directory.is_revoked(store.me, device)
            for run in store.logs.runs_of(device) if is_revoked else ():
                limit = revoked_from(snapshot.txn, store.logs, run, store.me)
                held = store.void.held(snapshot, run.channel)
                count += sum(e.run == run and e.seq >= limit and is_writing(e) for e in held)
        return count

    def _find(self, name: str) -> DeviceInfo:
        devices, key = self._all(), name.strip().removeprefix(SCHEME)
        found = [each for each in devices if each.name and fold(each.name) == fold(name)]
        found = [each for each in found if not each.revoked] or found
        if not found and key.startswith("z6Mk"):
            found = [each for each in devices if each.device.startswith(SCHEME + key)]
        ambiguous = f"{name[:70]!r} is ambiguous: give the key from `kith device list`"
        if device := only_match(found, ambiguous):
            return device
        raise NotFound(f"no device of yours is called {name[:70]!r}: see `kith device list`")

    def _all(self) -> Sequence[DeviceInfo]:
        with self._store.read() as snapshot:
            certificates = snapshot.directory.certificates(self._store.me)
            return [self._info(snapshot, each.device) for each in certificates]

    def _info(self, snapshot: Snapshot, device: bytes) -> DeviceInfo:
        named = NAMES(snapshot.view(OwnDevices, self._own.id)).get(to_did(device))
        logs = self._store.logs
        revoked = snapshot.directory.is_revoked(self._store.me, device)
        return DeviceInfo(
            device=to_did(device),
            name=named and named.name,
            this=device == logs.own,
            connected=not revoked and self._peers.session(device) is not None,
            owner_key=named is None or named.owner_key,
            revoked=revoked,
            retired=device in logs.stops,
            void=count_void(snapshot.txn, logs, self._store.me, device),
            void_writing=self._void_of(device),
        )

    @provides(News.describe, DEVICES.name)
    def _describe(self, snapshot: Snapshot, _: object, event: Event) -> tuple[str, Value] | None:
        if (event.type, event.channel) != ("device", self._own.id):
            return None
        return "device", DEVICES.decode(event)

    @operation("GET /devices", OWNER)
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[DeviceInfo]:
        """List the owner's devices, revoked or not."""
        return page_of(self._all(), lambda each: each.device, after, limit)


FEATURE = Feature("devices", events=[DEVICES], projections=[OwnDevices], services=[Devices])

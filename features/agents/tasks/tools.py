"""The tools that an owner offers. An offer stands while nothing serves it, and its calls wait."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any

from ....base.errors import Invalid, NotFound, TooLarge
from ....crypto import to_did
from ....ext import check_body
from ....store import Channel, Snapshot, Store, Topic
from ...chat.messages import Messages
from ...chat.presence import Capability, Presence
from ...contract import (
    OWNER,
    DeviceRegister,
    Service,
    Wire,
    check_identifier,
    on_change,
    operation,
    provides,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core.audit import AuditTrail
from ...core.contacts import GREETINGS, Contacts, Rule
from ...core.policy import Action, Incoming, Verdict, decide
from .arguments import check_schema
from .projection import REQUESTS
from .values import Offer, OfferedTool, offer_or_default

TOOLS = "kith.tools"
# So that all of them fit one presence.
MAX_TOOLS, MAX_OFFER_BYTES = 64, 10 << 10


def terms(tool: OfferedTool, peer: str) -> Rule:
    """Whether the peer may call the tool, may not, or must wait for approval."""
    if tool.to is not None and peer not in tool.to:
        return "deny"
    return "ask" if tool.ask else "allow"


@dataclass(eq=False)
class Tools(Service):
    """The tools that this owner offers to contacts."""

    part = "tools"

    _store: Store
    _contacts: Contacts
    _presence: Presence
    _audit: AuditTrail

    def __post_init__(self) -> None:
        self.offers = DeviceRegister(self._store, TOOLS, OfferedTool)

    @on_change(TOOLS)
    def _changed(self, _: object) -> None:
        self._presence.review()

    @provides(Presence.offered_to)
    def _offered_to(self, peer: str) -> Iterator[Capability]:
        record = self._contacts.people.record(peer)
        for name, tool in self.offers.all.items():
            offer = "allow" if peer == self._store.me else terms(tool, peer)
            call = Incoming(Action.CALL, record.trust, record.rules, tool=name, offer=offer)
            if decide(call).verdict is not Verdict.DENY:
                about = tool.model_dump(include={"name", "description", "parameters", "device"})
                yield Capability(kind="tool", **about)

    @provides(Messages.aim, *REQUESTS)
    def _aim(self, snapshot: Snapshot, peer: str, agent: str | None, body: Any) -> str | None:
        """The device that has what is asked for, or else one that can pass the request on."""
        if peer == self._store.me:
            return to_did(self._store.logs.own)
        match body:
            case {"name": str(name)} if not agent:
                pass
            case _:
                name = agent
        devices = [to_did(each.device) for each in snapshot.directory.devices(peer)]
        offers = sorted(self._presence.capabilities(snapshot, peer), key=lambda c: c.name != name)
        card = self._contacts.people.record(peer).card
        # A device that came later may be a backup that was only tried.
        greetings = snapshot.scan(Topic(Channel.between(self._store.me, peer).id, GREETINGS))
        greeters = (to_did(event.log) for event in greetings)
        likely = chain((each.device for each in offers), [card and card.device], greeters, devices)
        return next((each for each in likely if each in devices), None)

    @operation("PUT /tools/{tool}", OWNER, id="offer")
    async def offer(
        self, name: str, offer: Annotated[Offer | None, Wire(Offer, offer_or_default)] = None
    ) -> OfferedTool:
        """Offer a tool from this device, replacing any of that name. Its calls wait to be taken."""
        offer, known = offer_or_default(offer), self.offers.all
        check_identifier(name, "a tool")
        if len(offer.model_dump_json().encode()) > MAX_OFFER_BYTES:
            raise TooLarge(f"a tool's description and schema are at most {MAX_OFFER_BYTES:,} bytes")
        if name not in known and len(known) >= MAX_TOOLS:
            raise Invalid(f"at most {MAX_TOOLS} tools are offered: see `kith tool remove`")
        if offer.parameters is not None:
            # Nested as deep as it will be in a presence.
            check_body({"capabilities": [{"parameters": offer.parameters}]})
            check_schema(offer.parameters)
        to = offer.to and sorted(map(self._contacts.resolve, offer.to))
        fields = dict(offer) | {"name": name, "to": to, "device": to_did(self._store.logs.own)}
        if (tool := OfferedTool.model_validate(fields)) != known.get(name):
            noted = self._audit.post("tool.offered", tool=name)
            await self._store.write(self.offers.post(name, tool), noted)
        return tool

    def is_standing_by(self, name: str) -> bool:
        """Whether the tool is on the machine that this home was restored or copied from."""
        tool = self.offers.all.get(name)
        return tool is not None and self._store.stands_by_for(tool.device)

    def get(self, name: str) -> OfferedTool:
        if name not in self.offers.all:
            raise NotFound(f"no tool is called {name[:70]!r}: see `kith tool list`")
        return self.offers.all[name]

    @operation("DELETE /tools/{tool}", OWNER, id="withdraw")
    async def withdraw(self, name: str) -> OfferedTool:
        """Stop offering a tool. Calls that wait for it are refused."""
        tool, noted = self.get(name), self._audit.post("tool.withdrawn", tool=name)
        await self._store.write(self.offers.post(name, None), noted)
        return tool

    @operation("GET /tools", OWNER, id="list_tools")
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[OfferedTool]:
        """List the tools that all of the owner's devices offer."""
        return page_of([*self.offers.all.values()], lambda tool: tool.name, after, limit)

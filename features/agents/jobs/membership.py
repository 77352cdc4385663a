"""Being a worker: joining, offering skills, and telling contacts of them and of what one saw."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import trio

from ....base.errors import Invalid, NotFound
from ....base.tasks import uninterrupted
from ....crypto import to_did
from ....store import Post, Snapshot, Store
from ....store.channels import CERTIFICATES
from ...contract import (
    OWNER,
    DeviceRegister,
    Service,
    Wire,
    check_identifier,
    operation,
    provides,
    reacts_to,
)
from ...core.audit import AuditTrail
from ...core.contacts import CONTACTS, GREETINGS, Contacts
from ...core.delivery import CHAT_STREAM
from ...core.policy import Action, Incoming, Verdict, decide
from ..approvals import APPROVALS
from ..tasks import TOOLS, Doer, TaskPolicy, Tools
from .decisions import JOBS
from .market import Market, MarketSnapshot
from .protocol import MARKET, MAX_SKILLS, MAX_TOLD, Advert, Offered, Outcomes, veiled
from .values import Joining, Skill, WorkerStatus, or_unchanged

MEMBERSHIP = "kith.membership"
# The streams of the agents feature, which comes later and so cannot be imported.
_AGENTS = ("kith.agents", "kith.switches")
_OFFERING = (MEMBERSHIP, CONTACTS, GREETINGS, TOOLS, MARKET, JOBS, *_AGENTS)
# A change in one of these streams may take an open job further.
MOVING_JOBS = (*_OFFERING, CHAT_STREAM, APPROVALS, CERTIFICATES)


@dataclass(eq=False)
class Membership(Service):
    """Whether the owner works on contacts' jobs, and which skills they offer."""

    part = "membership"

    _store: Store
    _contacts: Contacts
    _policy: TaskPolicy
    _tools: Tools
    _market: Market
    _audit: AuditTrail

    def __post_init__(self) -> None:
        self._register = DeviceRegister(self._store, MEMBERSHIP, WorkerStatus)
        self._editing, self._telling = trio.Lock(), trio.Lock()

    @operation("GET /membership", OWNER, id="get_membership")
    def get(self) -> WorkerStatus:
        """Say whether you take work, and which skills you offer."""
        return self._register.all.get("member") or WorkerStatus(device=to_did(self._store.logs.own))

    async def _save(self, action: str, tool: str | None = None, **changes: object) -> WorkerStatus:
        member = self.get().model_copy(update=changes)
        noted = self._audit.post(action, tool=tool)
        # After a crash between these, the reactor tells contacts.
        async with uninterrupted():
            await self._store.write(self._register.post("member", member), noted)
            await self._tell()
        return member

    @operation("PUT /membership", OWNER, id="join")
    async def join(
        self, terms: Annotated[Joining | None, Wire(Joining, or_unchanged)] = None
    ) -> WorkerStatus:
        """Take work from direct contacts, and tell them how those whom you hired have done.

        A setting that is left out stays as it is.
        """
        async with self._editing:
            given = or_unchanged(terms).model_dump(exclude_unset=True)
            return await self._save(
                "chain.joined", **given, joined=True, device=to_did(self._store.logs.own)
            )

    @operation("DELETE /membership", OWNER, id="leave")
    async def leave(self) -> WorkerStatus:
        """Take no more work. What has begun goes on, and your skills are remembered."""
        async with self._editing:
            return await self._save("chain.left", joined=False, device=to_did(self._store.logs.own))

    @operation("PUT /membership/skills/{skill}", OWNER, id="offer_skill")
    async def offer(self, name: str, skill: Skill) -> WorkerStatus:
        """Offer a tool or an agent as a skill.

        It is advertised while its tool is offered, or to those who may address its agent.
        """
        async with self._editing:
            skills = self.get().skills | {check_identifier(name, "a skill"): skill}
            if not self.get().joined:
                raise Invalid("you take no work yet: run `kith job join` first")
            if len(skills) > MAX_SKILLS or (skill.floor or 0) > skill.price:
                raise Invalid(
                    f"offer at most {MAX_SKILLS} skills, each with a floor below its price"
                )
            return await self._save("chain.offered", name, skills=skills)

    @operation("DELETE /membership/skills/{skill}", OWNER, id="withdraw_skill")
    async def withdraw(self, name: str) -> WorkerStatus:
        """Stop offering a skill."""
        async with self._editing:
            if name not in (skills := self.get().skills):
                raise NotFound(f"you offer no skill {name[:70]!r}: see `kith job providers`")
            rest = {each: skill for each, skill in skills.items() if each != name}
            return await self._save("chain.withdrawn", name, skills=rest)

    def doer(self, peer: str, name: str) -> Doer | None:
        """What does a skill for this peer. A skill's tool takes awards even if closed to calls."""
        member = self.get()
        if not member.joined or not (skill := member.skills.get(name)):
            return None
        by = skill.by or name
        tool = self._tools.offers.all.get(by)
        is_barred = tool and tool.to and peer not in (*tool.to, self._store.me)
        as_tool = (
            tool and not is_barred and Doer("tool", by, tool.device, "ask" if tool.ask else "allow")
        )
        found = self._policy.find_agent(peer, by) or as_tool
        return found if found and self.may_call(peer, by) else None

    def _verdict(self, peer: str, name: str | None) -> Verdict:
        record = self._contacts.people.record(peer)
        return decide(Incoming(Action.CALL, record.trust, record.rules, tool=name)).verdict

    def may_call(self, peer: str, name: str | None) -> bool:
        return self._verdict(peer, name) is not Verdict.DENY

    @provides(Market.lends)
    def _lends(self, peer: str, name: str) -> bool:
        """Only a tool that the peer could run unasked.

        That award is the owner's own: nobody would be asked, and an agent would not be confined.
        """
        theirs, own = self.doer(peer, name), self.doer(self._store.me, name)
        if not theirs or theirs != own or theirs.kind != "tool" or theirs.terms != "allow":
            return False
        return self._verdict(peer, theirs.name) is Verdict.ALLOW

    def _advert(self, member: WorkerStatus, peer: str, market: MarketSnapshot) -> Advert:
        skills = {
            name: Offered(description=skill.description, price=skill.price, by=skill.by or name)
            for name, skill in member.skills.items()
            if self.doer(peer, name)
        }
        runs = member.joined and member.orchestrate and peer != self._store.me
        if runs and self.may_call(peer, None):
            prices = sorted(market.prices(partial(self._lends, peer)).items())
            return Advert(skills=skills, capacity=member.capacity, hires=dict(prices[:MAX_TOLD]))
        return Advert(skills=skills, capacity=member.capacity) if skills else Advert()

    def _news(self, snapshot: Snapshot, member: WorkerStatus) -> Iterator[Post]:
        me, asleep = self._store.me, self._contacts.asleep()
        market = self._market.at(snapshot)
        tallies = market.tallies if member.joined else {}
        for peer in (each for each in market.tables if each not in asleep):
            others = [(w, t) for w, t in tallies.items() if peer != me and w not in (me, peer)]
            seen = {veiled(worker, peer): tally for worker, tally in others[:MAX_TOLD]}
            theirs = market.tables[peer]
            if (advert := self._advert(member, peer, market)) != theirs.advert(me):
                yield MARKET.post(theirs.channel, advert)
            if seen != theirs.outcomes(me).seen:
                yield MARKET.post(theirs.channel, Outcomes(seen=seen))

    @reacts_to(*_OFFERING)
    async def _keep_contacts_told(self, _: object) -> None:
        await self._tell()

    async def _tell(self) -> None:
        """Send each contact the advert and the outcomes that are due to them, if they differ."""
        if (member := self._register.all.get("member")) and self._store.is_here(member.device):
            async with self._telling:
                with self._store.read() as snapshot:
                    posts = [*self._news(snapshot, self.get())]
                await self._store.write(*posts)

"""A worker's answers: to a call for bids, and to an award."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from ....store import Channel, Event, Post, Snapshot, Store, Topic
from ...contract import Service, on_change, provides, reacts_to
from ...core.contacts import Contacts, Trust
from ..tasks import Doer, TaskDispatcher, TaskPolicy, TaskRecord, TaskTable, fields_of, tool_in
from .membership import MEMBERSHIP, Membership
from .plans import rounded
from .protocol import MARKET, ORCHESTRATE, AwardTerms, BidCall, MarketTable, Quote, parsed
from .values import WorkerStatus

BUSY = "they are busy"
ORCHESTRATOR = "kith.orchestrator"  # to whom a group is addressed
# A later bid is this part of the price that it is told to beat.
_UNDERBID = Decimal("0.95")


def terms_of(request: Event) -> AwardTerms | None:
    return parsed(AwardTerms, fields_of(request).get("job"))


@dataclass(eq=False)
class Worker(Service):
    """Bids for contacts' subtasks, and takes or declines their awards."""

    _store: Store
    _contacts: Contacts
    _membership: Membership
    _dispatcher: TaskDispatcher

    def awards(self, snapshot: Snapshot, *, handed: bool) -> Iterator[TaskRecord]:
        """The awards that are open here: with `handed` groups to run, and otherwise subtasks."""
        for peer in self._contacts.people.direct():
            table = TaskTable(snapshot, Channel.between(self._store.me, peer).id)
            for request in snapshot.timeline.many([id for id, _ in table.open_rows(peer)]):
                terms, entry = terms_of(request), table.entry(request.id)
                if terms and entry and handed == (terms.skill == ORCHESTRATE):
                    yield TaskRecord(request, entry, peer)

    def _answer(self, member: WorkerStatus, peer: str, call: BidCall, load: int) -> Quote:
        if not self._membership.doer(peer, call.skill):
            return Quote()
        skill = member.skills[call.skill]
        floor = skill.price if skill.floor is None else skill.floor
        price = skill.price if call.beat is None else rounded(call.beat * _UNDERBID)
        free = max(0, 1 - load / member.capacity)
        return Quote(price=max(floor, min(price, skill.price)), free=free, lasts=member.bids_last)

    @reacts_to(MARKET)
    async def _bid(self, topics: set[Topic] | None) -> None:
        member, me = self._membership.get(), self._store.me
        if not self._store.is_here(member.device):
            return
        with self._store.read() as snapshot:
            calls = [
                (peer, id, call)
                for peer in self._contacts.people.direct(topics)
                for id, call in MarketTable(snapshot, me, peer).unanswered()
            ]
            load = len([*self.awards(snapshot, handed=False)]) if calls else 0
        posts: list[Post] = []
        for peer, id, call in calls:
            answer = self._answer(member, peer, call, load)
            posts.append(MARKET.post(Channel.between(me, peer), answer)._replace(reply_to=id))
        await self._store.write(*posts)

    def _is_bid(self, snapshot: Snapshot, found: TaskRecord, terms: AwardTerms) -> bool:
        """Whether that is a bid of ours to them, for that skill and price, which still stands."""
        event = snapshot.timeline.get(bytes.fromhex(terms.bid)) if terms.bid else None
        topic = Topic(found.request.channel, MARKET.name)
        if not event or event.topic != topic or event.author != self._store.me:
            return False
        asked = snapshot.timeline.get(event.reply_to or b"")
        bid, call = parsed(Quote, event.body), asked and parsed(BidCall, asked.body)
        if not (bid and call and (bid.price, call.skill) == (terms.price, terms.skill)):
            return False
        return self._store.now_ns() / 1e9 < event.sent_at / 1000 + bid.lasts

    @on_change(MEMBERSHIP)
    def _vet_again(self, _: object) -> None:
        self._dispatcher.review()

    @provides(TaskPolicy.vet_award)
    def _vet(self, found: TaskRecord) -> Doer | str:
        """Who is to do it, or why it is declined."""
        member, terms, peer = self._membership.get(), terms_of(found.request), found.peer
        if not member.joined or self._contacts.people.trust(peer) is not Trust.DIRECT:
            return "they take no work from you"
        if is_handed := bool(terms and terms.skill == ORCHESTRATE):
            doer = Doer("job", ORCHESTRATOR, member.device) if member.orchestrate else None
        else:
            doer = terms and self._membership.doer(peer, terms.skill)
        if not (terms and doer and doer.name == tool_in(found.request)):
            return "they do not offer that"
        with self._store.read() as snapshot:
            is_paid = is_handed or terms.price >= member.skills[terms.skill].price
            if not (is_paid or self._is_bid(snapshot, found, terms)):
                return "that is below their price, and no bid of theirs stands"
            came = snapshot.timeline.first_arrival
            others = (
                e for e in self.awards(snapshot, handed=is_handed) if e.request != found.request
            )
            ahead = sum(
                bool(e.entry.runner) or came(e.request.id) < came(found.request.id) for e in others
            )
        return BUSY if ahead >= member.capacity else doer

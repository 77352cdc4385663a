"""A worker's answers: to a call for bids, and to an award."""

from collections.abc import Iterator
from decimal import Decimal

from ....store import Channel, Event, Snapshot, Store, Topic
from ...core.contacts import Contacts, Trust
from ..tasks import Doer, TaskDispatcher, TaskRecord, TaskTable, fields_of, tool_in
from . import board, membership
from .board import ORCHESTRATE, Answer, Board, Call, Terms, parsed
from .membership import Membership
from .plans import rounded
from .values import WorkerStatus

BUSY = "they are busy"
ORCHESTRATOR = "kith.orchestrator"  # to whom a group is addressed
# Of the price that it is told to beat.
_UNDERBID = Decimal("0.95")


def terms_of(request: Event) -> Terms | None:
    return parsed(Terms, fields_of(request).get("job"))


class Worker:
    def __init__(
        self, store: Store, contacts: Contacts, desk: TaskDispatcher, member: Membership
    ) -> None:
        self._store, self._contacts, self._membership = store, contacts, member
        desk.judge.vet_award = self._vet
        desk.follow(membership.STREAM)
        store.react(self._bid, board.STREAM)

    def awards(self, snapshot: Snapshot, *, handed: bool) -> Iterator[TaskRecord]:
        """Those that are open here: groups to run, or else subtasks."""
        for peer in self._contacts.people.direct():
            shelf = TaskTable(snapshot, Channel.between(self._store.me, peer).id)
            for request in snapshot.timeline.many([id for id, _ in shelf.open_rows(peer)]):
                terms, entry = terms_of(request), shelf.entry(request.id)
                if terms and entry and handed == (terms.skill == ORCHESTRATE):
                    yield TaskRecord(request, entry, peer)

    def _answer(self, member: WorkerStatus, peer: str, call: Call | None, load: int) -> Answer:
        if not call or not self._membership.doer(peer, call.skill):
            return Answer()
        skill = member.skills[call.skill]
        floor = skill.price if skill.floor is None else skill.floor
        price = skill.price if call.beat is None else rounded(call.beat * _UNDERBID)
        free = max(0, 1 - load / member.capacity)
        return Answer(price=max(floor, min(price, skill.price)), free=free, lasts=member.bids_last)

    async def _bid(self, topics: set[Topic] | None) -> None:
        member, me = self._membership.get(), self._store.me
        if not self._store.is_here(member.device):
            return
        with self._store.read() as snapshot:
            boards = {
                peer: Board(snapshot, me, peer) for peer in self._contacts.people.direct(topics)
            }
            calls = [(peer, call) for peer, each in boards.items() for call in each.unanswered()]
            load = len([*self.awards(snapshot, handed=False)]) if calls else 0
        await self._store.write(
            *(
                board.posting(
                    boards[peer].channel,
                    self._answer(member, peer, parsed(Call, call.body), load),
                    call.id,
                )
                for peer, call in calls
            )
        )

    def _is_bid(self, snapshot: Snapshot, found: TaskRecord, terms: Terms) -> bool:
        """Whether that is a bid of ours to them, for that skill and price, which still stands."""
        event = snapshot.timeline.get(bytes.fromhex(terms.bid)) if terms.bid else None
        if not event or (event.topic, event.author) != (
            (found.request.channel, board.STREAM),
            self._store.me,
        ):
            return False
        asked = snapshot.timeline.get(event.reply_to or b"")
        bid, call = parsed(Answer, event.body), asked and parsed(Call, asked.body)
        if not (bid and call and (bid.price, call.skill) == (terms.price, terms.skill)):
            return False
        return self._store.now_ns() / 1e9 < event.sent_at / 1000 + bid.lasts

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

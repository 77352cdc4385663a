"""Following an award to its end. Only its own task is read, so no other result can count."""

from decimal import Decimal

from pydantic import TypeAdapter, ValidationError

from ...core.contacts import Trust
from ..tasks import ENDED, RESULT, TaskRecord, fields_of
from .awarding import MAX_AWARDS, STALLED, absence, is_free
from .decisions import Charged, Released
from .plans import Amount, shown
from .results import is_whole
from .tree import Leaf
from .turn import Turn
from .values import Award, Provider
from .worker import BUSY

_AMOUNT = TypeAdapter[Decimal](Amount)
_QUOTED = 500


def _release(
    turn: Turn, leaf: Leaf, error: str, *, good: bool | None = None, may_retry: bool = False
) -> None:
    award = turn.state.works[leaf.id].awards[-1]
    released = Released(
        subtask=leaf.id, task=award.task, error=error[:_QUOTED], good=good, may_retry=may_retry
    )
    # The audit quotes nobody.
    turn.decide(released, "released", peer=award.worker, detail=error.partition(":")[0])


def _ended(turn: Turn, leaf: Leaf, award: Award, found: TaskRecord) -> None:
    state, id = found.entry.state, found.entry.result or ""
    fields = fields_of(result := turn.snapshot.timeline.get(bytes.fromhex(id)))
    if state != "completed" or not result:
        error = str(fields.get("error") or state)
        is_first = all(not a.may_retry or a.good is None for a in turn.state.works[leaf.id].awards)
        again = error == BUSY or (state == "interrupted" and is_first)
        good = None if state in ("rejected", "expired") else False
        return _release(turn, leaf, f"{state}: {error}", good=good, may_retry=again)
    try:
        cost = _AMOUNT.validate_python(fields.get("cost", award.price))
    except ValidationError:
        cost = None
    if cost is None or cost > award.price:
        return _release(turn, leaf, "its result asked for more than was reserved", good=False)
    if result.type != RESULT or not is_whole(leaf.step, result):
        return _release(turn, leaf, "its result is not what was asked for", good=False)
    turn.fetches += [each.id.hex() for each in result.attachments]
    charged = Charged(subtask=leaf.id, task=award.task, cost=cost, result=id)
    return turn.decide(charged, "charged", peer=award.worker, detail=shown(cost))


def _has_relief(turn: Turn, leaf: Leaf, award: Award) -> bool:
    """A worker who is away is waited for, unless the next award would go to someone likelier."""
    work, away = turn.state.works[leaf.id], 2 - turn.market.is_online(award.worker)
    bids = work.bidding.bids if work.bidding else {}

    def could(other: Provider) -> bool:
        price = bids[other.peer].price if other.peer in bids else other.price
        return price <= work.allotted and is_free(turn, leaf, other)

    able = (each for each in turn.eligible(leaf) if absence(turn, leaf, each) < away)
    return len(work.awards) < MAX_AWARDS and any(map(could, able))


def follow(turn: Turn, leaf: Leaf) -> None:
    """Charge or release a subtask's open award, if its task has ended or stalled."""
    award = turn.state.works[leaf.id].awards[-1]
    found = turn.task(award.task)
    if found and found.entry.state in ENDED:
        return _ended(turn, leaf, award, found)
    if turn.services.contacts.people.trust(award.worker) is not Trust.DIRECT:
        return _release(turn, leaf, "its worker is no longer a direct contact")
    if found and found.entry.is_canceled:
        return _release(turn, leaf, "you canceled its task")
    # One who runs a group replaces its own stalled workers first.
    patience = turn.plan.stall * (2 if award.handed else 1)
    if turn.timers.seconds((award.task, found and found.entry.version)) < patience:
        return None
    has_hung = bool(
        found and found.entry.state == "working" and turn.market.is_online(award.worker)
    )
    has_hung = has_hung and not award.handed  # which may be waiting for one who is away
    if has_hung or _has_relief(turn, leaf, award):
        good = False if has_hung else None
        return _release(turn, leaf, STALLED, good=good, may_retry=not has_hung)
    return None

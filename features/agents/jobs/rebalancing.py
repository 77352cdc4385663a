"""Finding more for a subtask whose cheapest worker costs more than it was allotted."""

import hashlib
from decimal import Decimal

from .. import approvals
from .decisions import Allotted, BudgetAsked, Raised
from .plans import MAX_AMOUNT, shown
from .tree import Leaf
from .turn import Turn


def _spare(turn: Turn, taker: str) -> dict[str, Decimal]:
    """What each other subtask can do without: those that are over, then those yet to begin."""
    works, spare = turn.state.works, dict[str, Decimal]()
    for id, work in sorted(works.items(), key=lambda each: not each[1].is_over):
        if work.is_over:
            spare[id] = work.allotted - work.spent
        elif work.state == "pending" and id != taker:
            least = min((p.price for p in turn.eligible(turn.tree.leaves[id])), default=Decimal(0))
            spare[id] = max(Decimal(0), work.allotted - least)
    return spare


def _move(turn: Turn, leaf: Leaf, price: Decimal, free: Decimal, spare: dict[str, Decimal]) -> None:
    works, amounts = turn.state.works, {leaf.id: price}
    lacking = price - works[leaf.id].allotted - free
    for id, amount in spare.items():
        if (taken := min(amount, lacking)) > 0:
            amounts[id], lacking = works[id].allotted - taken, lacking - taken
    turn.decide(
        Allotted(subtask=leaf.id, amounts=amounts), "rebalanced", detail=f"now {shown(price)}"
    )


def cover(turn: Turn, leaf: Leaf, price: Decimal) -> None:
    state, work, policy = turn.state, turn.state.works[leaf.id], turn.plan.rebalance
    spare = _spare(turn, leaf.id)
    free = state.ceiling - sum(each.allotted for each in state.works.values())
    short = max(Decimal(0), price - work.allotted - free - sum(spare.values()))
    needed = state.ceiling + short
    cause = f"its cheapest worker costs {shown(price)}, and it has {shown(work.allotted)}"
    approval = work.asked and turn.services.approvals.about(work.asked.subject)
    answer = approval.state if approval else "pending"

    def fail(why: str) -> None:
        turn.fail(leaf, f"{cause}: {why}", cause)

    if policy == "never":
        fail("the plan never rebalances")
    elif policy == "auto" and not short:
        _move(turn, leaf, price, free, spare)
    elif policy == "auto":
        # One that runs may yet leave something over.
        if all(each.state != "awarded" for each in state.works.values()):
            fail(f"the whole budget is {shown(short)} too small")
    elif needed > MAX_AMOUNT:
        fail("no ceiling can be so high")
    elif answer == "refused":
        fail("you refused more")
    elif work.asked and answer == "approved" and short <= work.asked.raises:
        if short:
            turn.decide(Raised(ceiling=needed), "raised", detail=shown(needed))
        _move(turn, leaf, price, free + short, spare)
        turn.posts += turn.services.approvals.fulfilment(approval)
    elif not work.asked or answer != "pending":
        subject = hashlib.sha256(f"{state.version} {leaf.id}".encode()).hexdigest()
        turn.decide(BudgetAsked(subtask=leaf.id, subject=subject, raises=short))
    elif not approval:
        raises = work.asked.raises
        how = (
            f"raises the ceiling to {shown(state.ceiling + raises)}"
            if raises
            else "moves unspent budget"
        )
        reason = f"job {state.id[:8]}, {leaf.id}: {cause}. Approving {how}"
        turn.questions.append(
            approvals.Proposed(kind="budget", reason=reason, subject=work.asked.subject)
        )

"""Who may do a subtask, what it should cost, and who is best."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from ....base.errors import Invalid
from ...core.policy import Action, allows
from .market import MarketSnapshot
from .plans import MAX_AMOUNT, Step, rounded, shown
from .protocol import ORCHESTRATE
from .tree import Leaf, Tree, leaves_in
from .values import Bid, Provider


class Choice(NamedTuple):
    """The worker who is chosen for a subtask, at what price, and why."""

    provider: Provider
    price: Decimal
    reason: str
    bid: str | None = None


def _least_of(steps: Sequence[Step], prices: Mapping[str, Decimal]) -> Decimal | None:
    """None if a skill is not to be had. Of a group that is handed further, nothing is known."""
    found = [prices.get(step.skill) if step.skill else Decimal(0) for step in leaves_in(steps)]
    return None if None in found else sum(filter(None, found), Decimal(0))


def candidates(leaf: Leaf, market: MarketSnapshot) -> list[Provider]:
    """For a group, a provider's price is the least that it could have it done for."""
    found: list[Provider] = []
    for each in market.providers(leaf.step.skill or ORCHESTRATE):
        record = market.people.record(each.peer)
        hires = market.adverts[each.peer].hires or {}
        is_cleared = leaf.level == "public" or allows(record, Action.FRIENDS)
        if leaf.to not in (None, each.peer) or not is_cleared:
            continue
        if not leaf.step.hand_to:
            found.append(each)
        elif (least := _least_of(leaf.step.tasks, hires)) is not None:
            found.append(each.model_copy(update={"price": min(least, Decimal(MAX_AMOUNT))}))
    return found


def least_prices(tree: Tree, market: MarketSnapshot) -> dict[str, Decimal]:
    found: dict[str, Decimal] = {}
    for id, leaf in tree.leaves.items():
        if not (able := candidates(leaf, market)):
            named = leaf.to and (market.people.alias(leaf.to) or leaf.to)
            whom = f"{named} does not" if named else "nobody can"
            skill = leaf.step.skill
            what = f"the skill {skill!r}" if skill else "a group with its skills"
            raise Invalid(f"for {id}, {whom} offer you {what}: see `kith job providers`")
        found[id] = min(each.price for each in able)
    return found


def _too_small(of: str, budget: Decimal, needed: Decimal) -> Invalid:
    return Invalid(f"the budget of {of} is {shown(budget)}, and it needs {shown(needed)}: raise it")


def allot(
    steps: Sequence[Step], budget: Decimal, least: Mapping[str, Decimal], of: str
) -> dict[str, Decimal]:
    """A step gets its own budget, or else its least price and a like share of what is left."""

    def need(step: Step) -> Decimal:
        if step.budget is not None:
            return step.budget
        return least[step.id] if step.id in least else sum(map(need, step.tasks), Decimal(0))

    if (needed := sum(map(need, steps), Decimal(0))) > budget:
        raise _too_small(of, budget, needed)
    sharing = sum(len([*leaves_in([step])]) for step in steps if step.budget is None)
    share, amounts = rounded((budget - needed) / (sharing or 1)), dict[str, Decimal]()
    for step in steps:
        amount = need(step) + (share * len([*leaves_in([step])]) if step.budget is None else 0)
        if step.id not in least:
            amounts |= allot(step.tasks, amount, least, step.id)
        elif amount < least[step.id]:
            raise _too_small(step.id, amount, least[step.id])
        else:
            amounts[step.id] = amount
    return amounts


def best_directly(able: Sequence[Provider]) -> Choice:
    """With no bidding: by reputation, free capacity and being online."""

    def score(each: Provider) -> float:
        return 0.6 * each.reputation + 0.2 * (1 - each.load / each.capacity) + 0.2 * each.online

    best = min(able, key=lambda each: (-score(each), each.price, each.peer))
    reason = (
        f"best of {len(able)} by score {score(best):.2f}: reputation {best.reputation:.2f}, "
        f"load {best.load} of {best.capacity}, {'online' if best.online else 'offline'}"
    )
    return Choice(best, best.price, reason)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.casefold()))


def best_bid(leaf: Leaf, bids: Sequence[tuple[Provider, Bid]]) -> Choice:
    """Fit is half how well their description matches the subtask, and half how free they are."""
    lowest = min(bid.price for _, bid in bids)
    asked = _words(f"{leaf.step.title} {leaf.step.description}")

    def scores(each: Provider, bid: Bid) -> tuple[float, float, float, float]:
        cost = float(lowest / bid.price) if bid.price else 1.0
        theirs = _words(each.description)
        fit = (len(asked & theirs) / (len(asked | theirs) or 1) + bid.free) / 2
        return 0.4 * cost + 0.35 * each.reputation + 0.25 * fit, cost, each.reputation, fit

    best, bid = min(bids, key=lambda pair: (-scores(*pair)[0], pair[0].peer))
    reason = "best of {} bids, from round {}, by score {:.2f}: "
    reason += "cost {:.2f}, reputation {:.2f}, fit {:.2f}"
    return Choice(best, bid.price, reason.format(len(bids), bid.round, *scores(best, bid)), bid.id)

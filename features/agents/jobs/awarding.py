"""Giving a subtask that is ready to a worker, with its own inputs and nothing else."""

from collections.abc import Sequence
from typing import Any

from ...chat.messages import Outgoing
from ...core.files import Attached
from ..tasks import REQUEST
from . import bidding, rebalancing
from .choosing import Choice, best_bid, best_directly
from .decisions import Awarded
from .plans import Input, shown
from .protocol import ORCHESTRATE, AwardTerms
from .results import files_in, signed, value_in
from .tree import Leaf
from .turn import Turn
from .values import Award, Provider
from .worker import ORCHESTRATOR

MAX_AWARDS = 16
STALLED = "it stalled"
# Before one who was busy or was cut off is asked again. It triples, up to an hour.
RETRY_SECONDS = 2.0


def _given(turn: Turn, leaf: Leaf) -> tuple[dict[str, Input], list[Attached]]:
    """A step's result under its id; a group's as a map by the ids of its subtasks."""
    given = {
        n: turn.plan.inputs[n].model_copy(update={"sensitivity": turn.tree.level(n)})
        for n in leaf.inputs
    }
    files = {id: Attached(id=id) for each in given.values() for id in each.files}
    for name, ids in leaf.needs.items():
        results = {id: signed(turn.snapshot, turn.state, id) for id in ids}
        values = {id: value_in(each) for id, each in results.items()}
        value = values.get(name, values)
        theirs = {file.id: file for each in results.values() for file in files_in(each)}
        given[name] = Input(value=value, files=[*theirs], sensitivity=turn.tree.level(name))
        files |= theirs
    return given, [*files.values()]


def _are_held(turn: Turn, leaf: Leaf, files: Sequence[Attached]) -> bool:
    """A file whose holder is away is waited for. One that cannot be stored has until `stall`."""
    lacking = [f for f in (turn.services.files.get(each.id) for each in files) if f.state != "held"]
    turn.fetches += [file.id for file in lacking if file.state == "absent"]
    for file in lacking:
        cause = turn.timers.refusals.get(file.id) if file.state == "absent" else file.error
        turn.notes[leaf.id] = f"Waiting for {file.name}" + (f": {cause}" if cause else "")
        if cause:
            if turn.timers.seconds((turn.state.id, file.id)) >= turn.plan.stall:
                turn.fail(leaf, f"{file.name} could not be fetched: {cause}")
            break
    return not lacking


def _award(turn: Turn, leaf: Leaf, choice: Choice) -> None:
    """The reservation and the request are one commit, so a crash leaves both or neither."""
    (given, files), step, work = _given(turn, leaf), leaf.step, turn.state.works[leaf.id]
    peer, price = choice.provider.peer, work.allotted if step.hand_to else choice.price
    about = {"title": step.title or step.id, "description": step.description}
    if step.skill:
        doer = turn.market.adverts[peer].skills[step.skill].by
        args: Any = about | {"inputs": {name: each.value for name, each in given.items()}}
        args["files"] = {name: each.files for name, each in given.items() if each.files}
    else:
        plan = turn.tree.handed(leaf, given).model_copy(update={"budget": price})
        doer, args = ORCHESTRATOR, plan.model_dump(mode="json", exclude_defaults=True)
    terms = AwardTerms(
        skill=step.skill or ORCHESTRATE, price=price, sensitivity=leaf.level, bid=choice.bid
    )
    body = about | {"args": args, "job": terms.model_dump(mode="json")}
    item = Outgoing(
        to=f"{peer}/{doer}",
        type=REQUEST,
        body=body | {"expires_in": turn.plan.deadline},
        in_reply_to=turn.created.parent,
        idempotency_key=f"{turn.state.id} {leaf.id} {len(work.awards)}",
        attachments=files,
    )
    post = turn.services.messages.draft(item)
    task = turn.services.store.id_of(post).hex()
    award = Award(
        worker=peer,
        task=task,
        price=price,
        reason=choice.reason,
        at=turn.now,
        handed=not step.skill,
    )
    turn.posts.append(post)
    turn.decide(
        Awarded(subtask=leaf.id, number=len(work.awards), award=award),
        "awarded" if step.skill else "handed",
        peer=peer,
        tool=step.skill,
        detail=f"{shown(price)}, {choice.reason}",
    )


def is_free(turn: Turn, leaf: Leaf, provider: Provider) -> bool:
    tried = [each for each in turn.state.works[leaf.id].awards if each.worker == provider.peer]
    pause = min(3600, RETRY_SECONDS * 3 ** (len(tried) - 1))
    is_rested = not tried or turn.has_lasted("retry", tried[-1].at, pause)
    return is_rested and provider.load < provider.capacity


def absence(turn: Turn, leaf: Leaf, provider: Provider) -> int:
    """0, or for one who has been silent about this subtask, 1 if they are online and else 2."""
    awards = turn.state.works[leaf.id].awards
    silent = {each.worker for each in awards if each.error == STALLED or each.state == "reserved"}
    return (2 - provider.online) * (provider.peer in silent)


def assign(turn: Turn, leaf: Leaf) -> None:
    """Take a ready subtask one step: call for bids, find budget, award it, or give it up."""
    work, able = turn.state.works[leaf.id], turn.eligible(leaf)
    last = f"; the last: {work.awards[-1].error}" if work.awards else ""
    if not able or len(work.awards) >= MAX_AWARDS:
        return turn.fail(leaf, f"no worker is left for it{last}")
    if not _are_held(turn, leaf, _given(turn, leaf)[1]):
        return None
    prices, bids = {each.peer: each.price for each in able}, None
    if turn.plan.assign == "bid" and leaf.step.skill:
        if work.bidding and work.bidding.calls:
            return bidding.follow(turn, leaf, work.bidding)
        held = work.bidding.bids.values() if work.bidding else ()
        bids = {bid.peer: bid for bid in held if bid.peer in prices and turn.now < bid.expires_at}
        if not bids and work.auctions >= bidding.MAX_AUCTIONS:
            return turn.fail(leaf, f"no bid stands for it{last}")
        if not bids:
            return bidding.open_auction(turn, leaf, able)
        prices = {peer: bid.price for peer, bid in bids.items()}
    if (least := min(prices.values())) > work.allotted:
        return rebalancing.cover(turn, leaf, least)
    fitting = (each for each in able if each.peer in prices and prices[each.peer] <= work.allotted)
    if free := [each for each in fitting if is_free(turn, leaf, each)]:
        nearest = min(absence(turn, leaf, each) for each in free)
        free = [each for each in free if absence(turn, leaf, each) == nearest]
        choice = best_bid(leaf, [(p, bids[p.peer]) for p in free]) if bids else best_directly(free)
        _award(turn, leaf, choice)
    return None

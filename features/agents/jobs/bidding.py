"""The orchestrator's side of bidding. A bid counts only if it answers a call of the open round."""

import secrets
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from ....store import Channel
from .decisions import Bidding
from .plans import shown
from .protocol import MARKET, BidCall, MarketTable
from .tree import Leaf
from .turn import Turn
from .values import Bid, Provider

# Bidding begins anew when all bids have expired or failed.
MAX_AUCTIONS = 3


def _call(
    turn: Turn,
    leaf: Leaf,
    peers: Sequence[str],
    number: int,
    bids: dict[str, Bid],
    beat: Decimal | None,
) -> None:
    said = BidCall(skill=leaf.step.skill or "", round=number, beat=beat)
    calls: dict[str, str] = {}
    for peer in peers:
        post = MARKET.post(Channel.between(turn.me, peer), said)
        post = post._replace(idempotency_key=secrets.token_hex(16))
        calls[peer] = turn.services.store.id_of(post).hex()
        turn.posts.append(post)
    opened = Bidding(subtask=leaf.id, round=number, calls=calls, bids=bids, at=turn.now)
    turn.decide(opened, "called", detail=f"round {number}, of {len(peers)}")


def open_auction(turn: Turn, leaf: Leaf, able: Sequence[Provider]) -> None:
    _call(turn, leaf, [each.peer for each in able], 1, {}, None)


def _answers(turn: Turn, bidding: Bidding) -> dict[str, Bid | None]:
    found: dict[str, Bid | None] = {}
    for peer, call in bidding.calls.items():
        if answered := MarketTable(turn.snapshot, turn.me, peer).answer(bytes.fromhex(call)):
            (id, answer), found[peer] = answered, None
            if answer.price is not None and answer.price <= turn.state.ceiling:
                # From the call, by our own clock: it ends no later for us than for them.
                ends = bidding.at + timedelta(seconds=answer.lasts)
                found[peer] = Bid(
                    peer=peer,
                    id=id,
                    price=answer.price,
                    round=bidding.round,
                    free=answer.free,
                    expires_at=ends,
                )
    return found


def follow(turn: Turn, leaf: Leaf, bidding: Bidding) -> None:
    """A round ends when all have answered, or when its time is up and someone has bid."""
    answers, old = _answers(turn, bidding), bidding.bids
    better = {p: b for p, b in answers.items() if b and (p not in old or b.price < old[p].price)}
    bids = old | better
    is_due = turn.has_lasted(leaf.id, bidding.at, turn.plan.round_time)
    if len(answers) < len(bidding.calls) and not (is_due and bids):
        return
    for peer, bid in better.items():
        turn.audit("bid", leaf.id, peer=peer, detail=f"{shown(bid.price)} in round {bid.round}")
    limit = turn.state.works[leaf.id].allotted
    ranked = sorted(bids.values(), key=lambda bid: (bid.price, bid.round, bid.peer))
    # The lowest stands as it is, unless even that is too much.
    behind = ranked[bool(ranked and ranked[0].price <= limit) :]
    if better and behind and bidding.round < turn.plan.rounds:
        peers, to_beat = [bid.peer for bid in behind], min(ranked[0].price, limit)
        _call(turn, leaf, peers, bidding.round + 1, bids, to_beat)
    else:
        turn.decide(bidding.model_copy(update={"calls": {}, "bids": bids}))

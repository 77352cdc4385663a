"""News that is not in the event stream, since it is a member's or is never logged."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import trio
from fastapi import APIRouter, Request

from ....base.signal import Signal
from ....features.chat.messages.conversations import MARKS
from ....features.home.household.phones import MEMBERS, STREAM
from ....store import Topic
from ....store.channels import DOCUMENT
from ...node import Node
from ..waiting import Emit, Live
from ._old import AtHome

router = APIRouter(tags=["household"])


@router.get("/notices", response_class=Live)
async def notices(home: AtHome, request: Request) -> Live:
    """Events with no data: `family` and `threads`, and for the owner `call`, `doc` and `read`."""
    node: Node = request.app.state.node
    names = dict.fromkeys((MEMBERS, STREAM, home.family.lines.topic.stream), "family")
    names |= {DOCUMENT: "doc", MARKS: "read"} if home.me.is_owner else {}
    counts, written = Counter[str](), Signal()

    def hear(topics: set[Topic]) -> None:
        counts.update(names[topic.stream] for topic in topics if topic.stream in names)
        written.fire()

    async def produce(emit: Emit) -> None:
        async def tell(name: str, signal: Signal, state: Callable[[], object]) -> None:
            while True:
                seen = state()
                await emit({}, name)
                await signal.until(lambda seen=seen: state() != seen)

        node.store.engine.listeners.append(hear)
        try:
            async with trio.open_nursery() as nursery:
                for name in {*names.values()}:
                    nursery.start_soon(tell, name, written, partial(counts.get, name))
                own = home.threads.changed, partial(home.threads.versions.get, home.me.person)
                nursery.start_soon(tell, "threads", *own)
                if home.me.is_owner:
                    nursery.start_soon(tell, "call", node.calls.changed, lambda: node.calls.latest)
        finally:
            node.store.engine.listeners.remove(hear)

    return Live(produce)

"""News that is not in the event stream, since it is a member's or is never logged."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import trio
from fastapi import APIRouter, Request

from ....base.signal import Signal
from ....features.chat.calls import Calls
from ....features.chat.messages import MARKS
from ....features.home.family import FAMILY_CHAT, Threads
from ....features.home.phones import MEMBERS, PHONES
from ....store import Topic
from ....store.channels import DOCUMENT
from ..access import WHO, OwnerOrMember
from ..waiting import Emit, Live

router = APIRouter(tags=["household"])


@router.get("/notices", response_class=Live)
async def notices(node: OwnerOrMember, request: Request) -> Live:
    """Stream the names of what has changed, as events with no data.

    They are `family` and `threads`, and for the owner also `call`, `doc` and `read`.
    """
    by, threads, calls = request.scope[WHO].visitor, node.services[Threads], node.services[Calls]
    names = dict.fromkeys((MEMBERS, PHONES, FAMILY_CHAT.name), "family")
    names |= {DOCUMENT: "doc", MARKS: "read"} if by.is_owner else {}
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

        with node.store.engine.listeners.during(hear):
            async with trio.open_nursery() as nursery:
                for name in {*names.values()}:
                    nursery.start_soon(tell, name, written, partial(counts.get, name))
                version = partial(threads.versions.get, by.person)
                nursery.start_soon(tell, "threads", threads.changed, version)
                if by.is_owner:
                    nursery.start_soon(tell, "call", calls.changed, lambda: calls.latest)

    return Live(produce)

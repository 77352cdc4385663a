"""An agent's writes: within its mandate they are made at once, and otherwise on approval."""

import secrets
from collections.abc import Sequence
from typing import Any

from ....base.errors import Forbidden, Invalid
from ....ext import check_body
from ....store import Event, Post
from ....store.channels import check_type
from ...chat.messages import Outgoing
from ...core.delivery import UPDATED, Routing
from ...core.files import Attached
from ...core.places import Place
from ...core.policy import MAX_HOPS
from ..approvals import Asked, Decided
from ..tasks import INPUT, INVOKE, REQUESTS, TaskRecord, tool_of
from .kit import Kit
from .permissions import AgentPermissions
from .values import ALL


def _objection(
    mandate: AgentPermissions,
    item: Outgoing,
    place: Place | None,
    to_agent: str | None,
    found: TaskRecord | None,
) -> str | None:
    agent = mandate.agent
    # An answer is to a peer's question, which could be about anything.
    if found and item.type != INPUT:
        is_free = True
    elif place and place.id == mandate.me:
        # A note to the owner is harmless. Their other agents and tools may know more than this one.
        is_note = not (to_agent or found or item.type in REQUESTS)
        is_free = is_note or (mandate.me in agent.peers and not mandate.audience)
    else:
        is_free = bool(place and mandate.may_write(place))
    if not is_free:
        return "that peer is outside its scope"
    if item.attachments:
        return "sharing a file needs approval"
    if item.type in REQUESTS and {ALL, item.body.get("name") or to_agent or "task"}.isdisjoint(
        agent.tools
    ):
        return "that tool is outside its scope"
    return None if mandate.trail.has_room(agent.rate, mandate.now) else "it is past its hourly rate"


def _hops(
    mandate: AgentPermissions, item: Outgoing, place: Place | None, found: TaskRecord | None
) -> int:
    ids = [item.in_reply_to, *((found.entry.result, found.entry.answer) if found else ())]
    with mandate.kit.store.read() as snapshot:
        causes = snapshot.timeline.many(bytes.fromhex(id) for id in ids if id)
    turn = mandate.trail.cause(place and place.id, mandate.now)
    return 1 + max([turn.hops if turn else 0, *(Routing.of(cause).hops for cause in causes)])


def _drafts(
    kit: Kit, item: Outgoing, by: Routing, action: str | None, **about: Any
) -> Sequence[Post]:
    """The message comes first, and has a key, so that its id is known before it is written."""
    post = kit.messages.draft(item, by)
    post = post._replace(idempotency_key=post.idempotency_key or secrets.token_hex(16))
    return kit.audit.beside(post, action, agent=by.sender, **about) if action else [post]


async def _commit(mandate: AgentPermissions, message: Post, *beside: Post) -> Event:
    """The token's record is saved first, since the logs cannot share its commit.

    So after a crash it can still read what it sent, and a retry has the same key.
    """
    await mandate.box.save(written=mandate.kit.store.id_of(message))
    return (await mandate.kit.store.write(message, *beside))[0]


async def write(
    mandate: AgentPermissions,
    item: Outgoing,
    action: str | None,
    found: TaskRecord | None,
    *beside: Post,
) -> Event:
    """`found` is the task, its own, of which this is a step. The reply link is a whole id."""
    kit, name, key = mandate.kit, mandate.agent.name, item.idempotency_key
    check_type(item.type)
    check_body(item.body)
    typed = [item.to, key] if key else item.model_dump(mode="json")
    place, to_agent = (kit.places.get(found.peer), None) if found else mandate.place(item.to)
    to = item.to[:200] if not place else f"{place.id}/{to_agent}" if to_agent else place.id
    files = [
        Attached(id=f)
        if isinstance(f, str)
        else Attached(**f.model_dump(include={"id", "name", "type"}))
        for f in item.attachments
    ]
    for file in files:
        mandate.check_attaching(file.id)
    scoped = key and f"{mandate.box.name}\0{key}"
    item = item.model_copy(update={"to": to, "idempotency_key": scoped, "attachments": files})
    detail = item.model_dump(mode="json")
    earlier = mandate.asked_about("send", typed)
    if key and earlier:
        if earlier.done and earlier.done.result:
            return kit.messages.event(earlier.done.result)
        if earlier.state == "refused" or (earlier.done and earlier.done.error):
            raise Forbidden("the owner refused that, or it could not be done")

    hops = _hops(mandate, item, place, found)
    objection = _objection(mandate, item, place, to_agent, found)
    # Results and progress wake nobody.
    if hops > MAX_HOPS and (not found or item.type == INPUT):
        objection = objection or f"{MAX_HOPS} messages between agents led to it"
    if objection and item.type == UPDATED:
        raise Forbidden(f"{objection}, so its progress is not sent")
    if objection or not place:
        await mandate.ask("send", typed, objection or "", place and place.id, detail)

    trail = mandate.trail
    turn, trail.spent = trail.owed_to(place.id, mandate.now, tasks=False), trail.spent + 1
    posts = _drafts(
        kit,
        item,
        Routing(name, hops=hops),
        action,
        peer=place.id,
        subject=found and found.request.id.hex(),
        tool=tool_of(item, found),
    )
    # Its scope may have grown since it asked for this, and an answer would now be too late.
    closing = kit.approvals.closing(earlier, sent=earlier and kit.store.id_of(posts[0]).hex())
    event = await _commit(mandate, *posts, *closing, *beside)
    if item.type in REQUESTS:
        trail.dealt_with.add(place.id)
    elif item.type != UPDATED:
        link = item.in_reply_to or (turn and turn.id)
        for answered in (each for each in trail.turns if link and link in (each.id, each.task)):
            answered.is_answered = True
    await mandate.box.save()
    return event


async def write_approved(mandate: AgentPermissions, name: str, asked: Asked, id: str) -> str:
    """The owner has had their say, so the count of hops starts again."""
    item = Outgoing.model_validate(asked.detail)
    item = item.model_copy(update={"idempotency_key": item.idempotency_key or id})
    action = "call.sent" if item.type in REQUESTS else "agent.sent"
    tool = item.body["name"] if item.type == INVOKE else None
    posts = _drafts(mandate.kit, item, Routing(name, hops=1), action, peer=asked.peer, tool=tool)
    if asked.peer and item.type in REQUESTS:
        mandate.trail.dealt_with.add(asked.peer)
    return (await _commit(mandate, *posts)).id.hex()


def shared(asked: Asked, decided: Decided) -> Asked:
    """A proposal to share, as the message that does it."""
    if not decided.file:
        raise Invalid("no file was named")
    body = {"text": asked.detail.get("summary") or ""}
    item = Outgoing(to=asked.detail["to"], type="chat", body=body, attachments=[decided.file])
    return asked.model_copy(update={"detail": item.model_dump(mode="json")})

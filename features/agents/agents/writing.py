"""An agent's writes: within its scope they are made at once, and otherwise on approval."""

import secrets
from collections.abc import Sequence
from typing import Any

from ....base.errors import Forbidden
from ....ext import check_body
from ....store import Event, Post
from ....store.channels import check_type
from ...chat.messages import Outgoing
from ...core.delivery import UPDATED, Routing
from ...core.files import Attached
from ...core.places import Place
from ...core.policy import MAX_HOPS
from ..tasks import INPUT, REQUESTS, TaskRecord, tool_of
from .permissions import AgentPermissions, OwnerServices
from .values import ALL


def _objection(
    permissions: AgentPermissions,
    item: Outgoing,
    place: Place | None,
    to_agent: str | None,
    found: TaskRecord | None,
) -> str | None:
    """Why the message needs the owner's approval, or None if it does not."""
    agent = permissions.agent
    # An answer is to a peer's question, which could be about anything.
    if found and item.type != INPUT:
        is_free = True
    elif place and place.id == permissions.me:
        # A note to the owner is harmless. Their other agents and tools may know more than this one.
        is_note = not (to_agent or found or item.type in REQUESTS)
        is_free = is_note or (permissions.me in agent.peers and not permissions.audience)
    else:
        is_free = bool(place and permissions.may_write(place))
    if not is_free:
        return "that peer is outside its scope"
    if item.attachments:
        return "sharing a file needs approval"
    tool = (item.body.get("name") or to_agent or "task") if item.type in REQUESTS else None
    if tool and {ALL, tool}.isdisjoint(agent.tools):
        return "that tool is outside its scope"
    return None if permissions.has_room() else "it is past its hourly rate"


def _hops(
    permissions: AgentPermissions, item: Outgoing, place: Place | None, found: TaskRecord | None
) -> int:
    ids = [item.in_reply_to, *((found.entry.result, found.entry.answer) if found else ())]
    with permissions.owner.store.read() as snapshot:
        causes = snapshot.timeline.many(bytes.fromhex(id) for id in ids if id)
    turn = permissions.trail.cause(place and place.id, permissions.now)
    return 1 + max([turn.hops if turn else 0, *(Routing.of(cause).hops for cause in causes)])


def _drafts(
    owner: OwnerServices, item: Outgoing, by: Routing, action: str | None, **about: Any
) -> Sequence[Post]:
    """The message comes first, and has a key, so that its id is known before it is written."""
    post = owner.messages.draft(item, by)
    post = post._replace(idempotency_key=post.idempotency_key or secrets.token_hex(16))
    return owner.audit.beside(post, action, agent=by.sender, **about) if action else [post]


async def _commit(permissions: AgentPermissions, message: Post, *beside: Post) -> Event:
    """The token's record is saved first, since the logs cannot share its commit.

    So after a crash it can still read what it sent, and a retry has the same key.
    """
    await permissions.box.save(written=permissions.owner.store.id_of(message))
    return (await permissions.owner.store.write(message, *beside))[0]


async def write(
    permissions: AgentPermissions,
    item: Outgoing,
    action: str | None,
    found: TaskRecord | None,
    *beside: Post,
) -> Event:
    """Send a message for an agent, or ask the owner to. Its `in_reply_to` must be a whole id.

    If the message is a step in one of the agent's own tasks, `found` is that task.
    """
    owner, name, key = permissions.owner, permissions.agent.name, item.idempotency_key
    check_type(item.type)
    check_body(item.body)
    typed = [item.to, key] if key else item.model_dump(mode="json")
    place, to_agent = (owner.places.get(found.peer), None) if found else permissions.place(item.to)
    to = item.to[:200] if not place else f"{place.id}/{to_agent}" if to_agent else place.id
    files = [
        Attached(id=f)
        if isinstance(f, str)
        else Attached(**f.model_dump(include={"id", "name", "type"}))
        for f in item.attachments
    ]
    for file in files:
        permissions.check_attaching(file.id)
    scoped = key and f"{permissions.box.name}\0{key}"
    item = item.model_copy(update={"to": to, "idempotency_key": scoped, "attachments": files})
    detail = item.model_dump(mode="json")
    earlier = permissions.asked_about("send", typed)
    if key and earlier:
        if earlier.done and earlier.done.result:
            return owner.messages.event(earlier.done.result)
        if earlier.state == "refused" or (earlier.done and earlier.done.error):
            raise Forbidden("the owner refused that, or it could not be done")

    hops = _hops(permissions, item, place, found)
    objection = _objection(permissions, item, place, to_agent, found)
    # Results and progress wake nobody.
    if hops > MAX_HOPS and (not found or item.type == INPUT):
        objection = objection or f"{MAX_HOPS} messages between agents led to it"
    if objection and item.type == UPDATED:
        raise Forbidden(f"{objection}, so its progress is not sent")
    if objection or not place:
        await permissions.ask("send", typed, objection or "", place and place.id, detail)

    trail = permissions.trail
    turn, trail.spent = trail.owed_to(place.id, permissions.now, tasks=False), trail.spent + 1
    about = {"subject": found and found.request.id.hex(), "tool": tool_of(item, found)}
    posts = _drafts(owner, item, Routing(name, hops=hops), action, peer=place.id, **about)
    # Its scope may have grown since it asked for this, and an answer would now be too late.
    closing = owner.approvals.closing(earlier, sent=earlier and owner.store.id_of(posts[0]).hex())
    event = await _commit(permissions, *posts, *closing, *beside)
    if item.type in REQUESTS:
        trail.dealt_with.add(place.id)
    elif item.type != UPDATED:
        link = item.in_reply_to or (turn and turn.id)
        for answered in (each for each in trail.turns if link and link in (each.id, each.task)):
            answered.is_answered = True
    await permissions.box.save()
    return event


async def write_approved(
    permissions: AgentPermissions, name: str, item: Outgoing, peer: str | None, id: str
) -> str:
    """Send a message that the owner has approved, from which the count of hops starts again."""
    item = item.model_copy(update={"idempotency_key": item.idempotency_key or id})
    action = "call.sent" if item.type in REQUESTS else "agent.sent"
    about = {"peer": peer, "tool": tool_of(item, None)}
    posts = _drafts(permissions.owner, item, Routing(name, hops=1), action, **about)
    if peer and item.type in REQUESTS:
        permissions.trail.dealt_with.add(peer)
    return (await _commit(permissions, *posts)).id.hex()

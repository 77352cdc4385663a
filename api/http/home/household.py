"""Remote access, phones, and the family."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Page, Value
from ....features.home.household import (
    Bot,
    Line,
    NewBot,
    NewLine,
    NewThread,
    Person,
    Phone,
    Profile,
    Subscription,
    Thread,
)
from ...remote import Access, Remoting
from ..access import WHO, OwnerOnAnyClient, OwnerOnThisMachine
from ..browsers import Login
from ..common import After, Limit
from ..origins import is_remote, own_origin
from ._old import AtHome, Paired, Pairer

router = APIRouter(tags=["household"])


class Seat(Person):
    role: Literal["host", "phone", "member"]
    phone: str | None
    has_recovery_code: bool
    authority_replaced: bool = Field(description="Whether phones may still trust an unsafe one")


class Recovery(Value):
    code: str


class PushKey(Value):
    key: str


@router.get("/remote")
async def get_remote(node: OwnerOnAnyClient) -> Remoting:
    """Whether phones are served, and where."""
    return node.remote.get()


@router.put("/remote")
async def turn_on_remote(node: OwnerOnThisMachine, access: Access) -> Remoting:
    """Serve the app to paired phones, over TLS."""
    return await node.remote.turn_on(access)


@router.delete("/remote")
async def turn_off_remote(node: OwnerOnThisMachine) -> Remoting:
    """Phones stay paired."""
    return await node.remote.turn_off()


@router.post("/phones/links")
async def link_phone(home: Pairer, request: Request) -> Login:
    """A link that pairs one more phone of the caller's own, within ten minutes."""
    origin = own_origin(request) if is_remote(request) else None
    return Login(link=home.link(lambda: home.phones.new_code(home.me), origin))


@router.get("/phones")
async def list_phones(home: AtHome) -> Page[Phone]:
    """A member's own; for the owner, everyone's."""
    return Page(items=home.phones.list(home.me), next=None)


@router.delete("/phones/{phone}")
async def revoke_phone(home: AtHome, phone: str) -> Phone:
    """What it has open is cut off."""
    return await home.phones.revoke(home.me, phone)


@router.get("/push")
async def push_key(home: Paired) -> PushKey:
    """The key with which this phone's browser subscribes."""
    return PushKey(key=home.push.public_key)


@router.put("/push")
async def subscribe(home: Paired, subscription: Subscription) -> dict[str, str]:
    """Have messages and calls pushed to this phone."""
    await home.push.subscribe(home.me.phone or "", subscription)
    return {}


@router.delete("/push")
async def unsubscribe(home: Paired) -> dict[str, str]:
    """No longer."""
    await home.phones.subscribe(home.me.phone or "", None)
    return {}


@router.get("/family/me")
async def get_seat(home: AtHome, request: Request) -> Seat:
    """Who the caller is."""
    return Seat(
        role=request.scope[WHO].role.name.lower(),
        phone=home.me.phone,
        has_recovery_code=home.me.person in home.phones.recoveries.all,
        authority_replaced=bool(request.app.state.node.remote.notice),
        **dict(home.family.get(home.me.person)),
    )


@router.post("/family/me")
async def make_recovery_code(home: Paired, response: Response) -> Recovery:
    """A code that opens a member's threads on a new phone. It replaces any earlier one."""
    response.headers["Cache-Control"] = "no-store"
    return Recovery(code=await home.phones.make_recovery_code(home.me))


@router.put("/family/me")
async def set_profile(home: AtHome, profile: Profile) -> Person:
    """A member's profile, which only the family sees."""
    return await home.family.update(home.me, profile)


@router.post("/family/links")
async def invite_member(node: OwnerOnThisMachine, profile: Profile) -> Login:
    """A link that makes one phone a new member's, within ten minutes."""
    return Login(link=node.remote.link(lambda: node.family.invite(profile)))


@router.get("/family/members")
async def list_family(home: AtHome) -> Page[Person]:
    """The owner first."""
    return Page(items=home.family.people(), next=None)


@router.post("/family/members/{member}/links")
async def link_member(node: OwnerOnThisMachine, member: str) -> Login:
    """A link for a member's new phone. They need their recovery code, or an earlier phone."""
    return Login(link=node.remote.link(lambda: node.family.invite_again(member)))


@router.delete("/family/members/{member}")
async def remove_from_family(node: OwnerOnThisMachine, member: str) -> Person:
    """Their access ends at once, and their threads are erased."""
    return await node.family.remove(member)


@router.post("/family/messages")
async def say_to_family(home: AtHome, new: NewLine) -> Line:
    """Write in the family's chat."""
    return await home.family.say(home.me, new)


@router.get("/family/messages")
async def family_chat(
    home: AtHome, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Line]:
    """Newest first."""
    return home.family.messages(after=after, limit=limit)


@router.delete("/family/messages/{line}")
async def erase_line(home: AtHome, line: str) -> Line:
    """One's own, or for the owner anyone's."""
    return await home.family.erase(home.me, line)


@router.get("/family/bots")
async def list_bots(home: AtHome) -> Page[Bot]:
    """The caller's own."""
    return Page(items=home.threads.bots(home.me), next=None)


@router.post("/family/bots")
async def add_bot(home: AtHome, bot: NewBot) -> Bot:
    """A name, and instructions for the model."""
    return await home.threads.save_bot(home.me, bot)


@router.put("/family/bots/{bot}")
async def change_bot(home: AtHome, bot: str, new: NewBot) -> Bot:
    """Its threads follow."""
    return await home.threads.save_bot(home.me, new, bot)


@router.delete("/family/bots/{bot}")
async def delete_bot(home: AtHome, bot: str) -> Bot:
    """Its threads go on with the plain model."""
    return await home.threads.delete_bot(home.me, bot)


@router.get("/family/threads")
async def list_threads(home: AtHome) -> Page[Thread]:
    """The caller's own, newest first."""
    return Page(items=home.threads.list(home.me), next=None)


@router.post("/family/threads")
async def begin_thread(home: AtHome, new: NewThread) -> Thread:
    """With the model or a bot; or for the owner, with a coding agent."""
    return await home.threads.begin(home.me, new)


@router.delete("/family/threads/{thread}")
async def delete_thread(home: AtHome, thread: str) -> Thread:
    """It is erased."""
    return await home.threads.delete(home.me, thread)


@router.get("/family/threads/{thread}/messages")
async def list_turns(
    home: AtHome, thread: str, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Line]:
    """Newest first."""
    return home.threads.turns(home.me, thread, after=after, limit=limit)


@router.post("/family/threads/{thread}/messages")
async def say_in_thread(home: AtHome, thread: str, new: NewLine) -> Line:
    """The answer comes later."""
    return await home.threads.say(home.me, thread, new)


@router.put("/family/threads/{thread}/answer")
async def answer_again(home: AtHome, thread: str) -> Thread:
    """Ask again, after a failure, a restart or a change of model."""
    return home.threads.answer(home.me, thread, agrees=True)


@router.delete("/family/threads/{thread}/answer")
async def stop_answer(home: AtHome, thread: str) -> Thread:
    """Stop the one that is being made."""
    return home.threads.stop(home.me, thread)

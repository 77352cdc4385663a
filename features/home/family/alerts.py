"""What is worth a push: a message for the owner, a call, and the family's chat."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from ....base.errors import KithError
from ....base.tasks import background
from ....store import Store
from ...chat.calls import RECORD, RING_SECONDS, Calls, VoiceCall
from ...contract import OWNER_ID, Service, background_task, provides
from ...core.contacts import Contacts
from ...core.delivery import Message
from ...core.news import News
from ...core.rooms import Rooms
from ..phones import Alert, Phones, Push
from .family import Family
from .values import Line

# A push cannot know the phone's language.
_RINGING, _MISSED, _FILE, _ERASED = "📞", "📞 ✕", "📎", "🗑"


def _is_owner(person: str) -> bool:
    return person == OWNER_ID


@dataclass(eq=False)
class Alerts(Service):
    """Turns messages, calls and the family's lines into notifications."""

    _store: Store
    _contacts: Contacts
    _rooms: Rooms
    _news: News
    _family: Family
    _phones: Phones
    _push: Push

    def __post_init__(self) -> None:
        # By conversation: the message that a phone may be showing, and its alert.
        self._shown: dict[str, tuple[str, Alert]] = {}

    def _name(self, peer: str) -> str:
        """The owner's alias for a peer, and never the name that the peer claims."""
        if alias := self._contacts.people.alias(peer):
            return alias
        return f"~{peer[12:20]}" if peer != self._store.me else ""

    @provides(Family.on_line)
    def _line(self, line: Line) -> None:
        name = next((each.name for each in self._family.people() if each.id == line.by), "")
        self._push.tell(
            lambda person: person != line.by, Alert(name, line.text, ("home", "family"))
        )

    @provides(Calls.on_ring)
    def _ring(self, call: VoiceCall) -> None:
        self._push.tell(
            _is_owner,
            Alert(self._name(call.peer), _RINGING, ("chats", call.peer), int(RING_SECONDS)),
        )

    def _message(self, message: Message) -> None:
        body = cast("dict[str, Any]", given) if isinstance(given := message.body, dict) else {}
        title, place = message.agent or "", message.author
        if message.type == RECORD and body.get("outcome") in ("missed", "busy"):
            text = _MISSED
        elif message.type == "chat" and not message.to_agent:
            text = body["text"] if isinstance(body.get("text"), str) and body["text"] else _FILE
        else:
            return
        if message.to.startswith("room:"):
            title, place = f"#{self._rooms.get(message.to).name}", message.to
        title = " ".join(filter(None, (self._name(message.author), title)))
        self._shown[place] = message.id, (alert := Alert(title, text, ("chats", place)))
        self._push.tell(_is_owner, alert)

    def _erased(self, id: str) -> None:
        """A push cannot be withdrawn, but the next of its conversation takes its place."""
        for shown, alert in self._shown.values():
            if shown == id:
                self._push.tell(_is_owner, alert._replace(body=_ERASED))

    async def _follow(self) -> None:
        async for notice in self._news.follow():
            if notice.kind == "message":
                with suppress(KithError):
                    self._message(Message.model_validate(notice.data))
            elif notice.kind == "erased":
                self._erased(notice.data["id"])

    @background_task()
    async def _follow_while_wanted(self) -> None:
        """News is read only while a phone wants it."""
        while True:
            await self._phones.changed.until(lambda: self._push.phones_of(_is_owner))
            async with background() as nursery:
                nursery.start_soon(self._follow)
                await self._phones.changed.until(lambda: not self._push.phones_of(_is_owner))

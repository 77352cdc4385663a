"""Messages and news as lines for a person."""

import json
import shlex
from contextlib import suppress
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, cast

from rich.filesize import decimal
from rich.text import Text

from ...base.errors import KithError, NotFound
from ...features.core.contacts import Contact
from ...features.core.delivery import Message
from ...features.core.news import Notice
from ...features.core.rooms import SCHEME as ROOM
from ...features.core.rooms import Room
from ...features.data.status import Status
from ..client import Client
from .command import everything
from .terminal import count, indented, one_line

if TYPE_CHECKING:
    from ...features.agents.approvals import Approval

SHORT_ID = 8
_SHORT_ADDRESS = 14
REFUSALS = {
    "used": "was already used",
    "expired": "had expired",
    "revoked": "was withdrawn",
    "unknown": "is not known to them",
}
ROOM_REFUSALS = REFUSALS | {
    "removed": "does not let back in someone who was removed",
    "full": "is to a room that is full",
}
REQUESTS_FULL = "The requests list is full, so strangers are turned away: accept or block some."


def short(address: str) -> str:
    """Enough of an address to type as a prefix."""
    return address.rpartition(":")[2][:_SHORT_ADDRESS]


def short_room(id: str) -> str:
    return id[:_SHORT_ADDRESS]


def label(contact: Contact) -> str:
    return contact.alias or short(contact.address)


def who(address: str, alias: str | None, name: str | None, me: str = "") -> str:
    """Anyone can call themselves anything, so that comes only after their address."""
    if address == me:
        return "you"
    return alias or short(address) + (f' "{name}"' if name else "")


def body_text(message: Message) -> str:
    body: Any = message.body
    fields = cast("dict[str, Any]", body) if isinstance(body, dict) else {}
    if message.type == "chat" and fields.keys() == {"text"} and isinstance(fields["text"], str):
        return fields["text"]
    return json.dumps(body, ensure_ascii=False)


def refusal(contact: Contact) -> str | None:
    if contact.state == "requested" and contact.invite in REFUSALS:
        cause = f"That invite {REFUSALS[contact.invite]}"
        return f"{cause}, so this is an ordinary request: {label(contact)} has to accept it."
    return None


STANDING_BY = (
    "Phones, the vault, agents, tools and jobs are with another machine. "
    "If that is gone for good, `kith device take-over` brings them here."
)


def vault_held(path: str) -> str:
    return (
        "The vault's marks and shares may be out of date, so nothing of it leaves yet. "
        "Check `kith vault preview --as PEER`, set again what you had changed since, and run "
        f"`kith vault use {shlex.quote(path)}`."
    )


def holdings(client: Client) -> str:
    """What a home that has just been linked or restored has."""
    contacts, rooms = everything(client.contacts.list), everything(client.rooms.list)
    return f"{count(len(contacts), 'contact')} and {count(len(rooms), 'room')}"


def forked(device: str, status: Status) -> str:
    if device in status.given_up:
        return f"The log of {device} was damaged and is stopped. A new key sends the rest again."
    if device in status.former:
        return (
            f"This home was copied or restored while it was the device {device}. "
            "It has a new key, and sends again what both copies wrote."
        )
    return f"The log of {device} has two histories and is stopped."


def _overruling(approval: "Approval") -> str:
    answer = "refusal" if approval.overruled == "refused" else "approval"
    causes = {
        "approved": "it had already been approved and acted on",
        "refused": "it was also refused, and nothing was done",
    }
    cause = causes.get(approval.state, "there was no longer anything to decide")
    return f"Your {answer} did not count: {cause}."


class Renderer:
    """Writes messages and news as lines. It looks up names, so its client must still be open."""

    def __init__(self, client: Client) -> None:
        self._me = client.address
        self._aliases = {c.address: c.alias for c in everything(client.contacts.list)}
        self._client = client
        self._rooms: dict[str, Room] = {}
        self._claims: dict[str, str | None] = {}
        # What was last said of each peer. Several events can come to the same thing.
        self._said: dict[str, str] = {}

    def name(self, address: str) -> str:
        if address.startswith(ROOM):
            if address not in self._rooms:
                self._rooms[address] = self._client.rooms.get(address)
            return f"#{self._rooms[address].name}"
        alias = self._aliases.get(address)
        if not alias and address != self._me and address not in self._claims:
            with suppress(NotFound):
                self._claims[address] = self._client.contacts.get(address).name
        return who(address, alias, self._claims.get(address), self._me)

    def party(self, address: str, agent: str | None) -> str:
        return f"{self.name(address)}/{agent}" if agent else self.name(address)

    def approval(self, approval: "Approval") -> list[Text]:
        id, detail = approval.id[:SHORT_ID], approval.detail
        peer = self.name(approval.peer) if approval.peer else "an unknown peer"
        wants = {"send": "write to", "read": "read", "befriend": "add", "share": "share with"}
        what = "more budget" if approval.kind == "budget" else f"{approval.kind} from {peer}"
        if approval.agent:
            wish = "run a job" if approval.kind == "job" else f"{wants[approval.kind]} {peer}"
            what = f"{approval.agent} wants to {wish}"
            if approval.heard_from:
                what += f", perhaps for {' or '.join(map(self.name, approval.heard_from))}"
        state = "" if approval.state == "pending" else f" [{approval.error or approval.state}]"
        head = f"{when(approval.asked_at)} {id} {what}: {approval.reason}{state}"
        heads = [Text(one_line(head), "yellow")]
        if approval.overruled:
            heads.append(Text(f"  {_overruling(approval)}", "red"))
        if detail is None:
            return heads
        if not approval.agent:
            return [*heads, self.message(Message.model_validate(detail), 1)]
        # All of it, since that is what is approved.
        shown = {
            name: value for name, value in detail.items() if value and name != "idempotency_key"
        }
        for file in shown.get("attachments", ()):
            with suppress(KithError):
                held = self._client.files.get(file["id"])
                file |= {"name": file["name"] or held.name, "type": held.type, "size": held.size}
        return [*heads, Text(one_line(f"  {json.dumps(shown, ensure_ascii=False)}"))]

    def message(self, message: Message, depth: int = 0) -> Text:
        ours = message.author == self._me
        line = Text("  " * min(depth, 20))
        line.append(f"{when(message.sent_at)} {message.id[:SHORT_ID]} ", "dim")
        parties = self.party(message.author, message.agent)
        if ours or message.to_agent or message.to.startswith(ROOM):
            parties += f" > {self.party(message.to, message.to_agent)}"
        line.append(one_line(parties), "bold green" if ours else "bold cyan")
        answers = None if depth else message.in_reply_to
        notes = [
            *(["void"] if message.void else []),
            *([message.type] if message.type != "chat" else []),
            *([f"re {answers[:SHORT_ID]}"] if answers else []),
            *([message.state] if message.state != "delivered" and not message.void else []),
        ]
        line.append(one_line(f" [{', '.join(notes)}]: " if notes else ": "), "dim")
        if message.erased:
            return line.append("(erased)", "dim italic")
        line.append(indented(body_text(message)))
        for file in message.attachments:
            said = f"{file.id[:SHORT_ID]} {file.name} ({file.type}, {decimal(file.size)})"
            line.append(f"\n    + file {one_line(said)}", "dim")
        return line

    def request(self, contact: Contact, messages: list[Message]) -> list[Text]:
        peer = short(contact.address)
        name = contact.name and json.dumps(contact.name, ensure_ascii=False)
        if contact.introduced_by:
            by = self.name(contact.introduced_by)
            about = f", said to be {name}" if name else f", with no name (ask {by} who it is)"
            about += f". Introduced by {by}"
        else:
            about = f" who says they are {name}" if name else ""
        declining = f", `kith decline {peer}`" if contact.introduced_by and not messages else ""
        head = f"request from {peer}{about}: `kith accept {peer}`{declining} or `kith block {peer}`"
        return [Text(one_line(head), "yellow"), *(self.message(each, 1) for each in messages)]

    def _is_news(self, subject: str, standing: str) -> bool:
        before, self._said[subject] = self._said.get(subject), standing
        return before != standing

    def _room_news(self, room: Room) -> list[Text]:
        self._rooms[room.id] = room
        said = {
            "invited": f"you are invited: `kith room accept {short_room(room.id)}`",
            "joined": f"you are in it, with {count(len(room.members) - 1, 'other')}",
            "removed": "you were removed",
            "refused": f"its link {ROOM_REFUSALS.get(room.refusal or '')}",
        }.get(room.state, "")
        is_news = self._is_news(room.id, said)
        return [Text(one_line(f"#{room.name}: {said}."), "dim")] if said and is_news else []

    def _approval_news(self, data: dict[str, Any]) -> list[Text]:
        # Imported only now, since `kith up --store` loads nothing of the agents.
        from ...features.agents.approvals import Approval

        approval = Approval.model_validate(data)
        if approval.state == "pending":
            hint = f"  `kith approvals approve {approval.id[:SHORT_ID]}`, or `refuse`"
            return [*self.approval(approval), Text(hint, "dim")]
        is_news = approval.overruled and self._is_news(approval.id, approval.state)
        return self.approval(approval) if is_news else []

    def notice(self, notice: Notice) -> list[Text]:
        """Nothing for what `tail` does not show."""
        data = notice.data
        match notice.kind:
            case "message" | "erased" | "presence":
                message = Message.model_validate(data)
                return [] if message.author == self._me else [self.message(message)]
            case "request":
                messages = [Message.model_validate(each) for each in data.get("messages", [])]
                contact = Contact.model_validate(data["contact"])
                is_news = self._is_news(contact.address, "request")
                return self.request(contact, messages) if messages or is_news else []
            case "contact":
                contact = Contact.model_validate(data)
                self._aliases[contact.address] = contact.alias
                is_mutual = contact.trust == "direct" and contact.state == "accepted"
                said = f"{label(contact)} is a contact." if is_mutual else refusal(contact)
                standing = f"{contact.trust} {contact.state} {contact.invite}"
                is_news = self._is_news(contact.address, standing)
                return [Text(one_line(said), "dim")] if said and is_news else []
            case "approval":
                return self._approval_news(data)
            case "comment":
                from .cards import news

                return news(notice, self._client)
            case "room":
                return self._room_news(Room.model_validate(data))
            case "cut":
                whose = self.name(data["writer"]) if data["room"] else short(data["writer"])
                said = cut_off(whose, data["void"], data["writer"], data["room"])
                return [Text(one_line(said), "yellow")]
            case "device":
                return [Text(one_line(f"{data['name']} is a device of yours."), "dim")]
            case "fork":
                whose = self.name(data["owner"] or data["device"])
                said = forked(data["device"], self._client.status())
                return [Text(one_line(f"{whose}: {said}"), "bold red")]
            case _:
                return []


def cut_off(name: str, number: int, writer: str, room: str | None = None) -> str:
    """How much of a removed member's or a revoked device's writing is void, and what to do."""
    where = f" {short_room(room)}" if room else ""
    accept = f"kith {'room remove' if room else 'device revoke'}{where} {writer} --keep-later"
    what = "1 message, event or edit" if number == 1 else f"{number:,} messages, events or edits"
    return f"Cut off from {name}: {what}. See `kith void{where}`, and accept all with `{accept}`."


def void_so_far(before: int, now: int) -> str:
    """The end of a sentence about a cut, given how much was void before it was drawn or moved."""
    if before > now:
        return f" Accepted: {before - now:,} that had been void."
    return f" Void so far: {now:,}." if now else " Nothing of theirs that has come here is void."


def when(time: datetime) -> str:
    try:
        local = time.astimezone()
    except (OverflowError, ValueError):
        local = time  # at the edge of the calendar, by a peer's clock
    return f"{local:%H:%M}" if local.date() == date.today() else f"{local:%Y-%m-%d %H:%M}"

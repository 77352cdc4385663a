"""Messages and news as lines for a person."""

import json
from datetime import date
from typing import Any, cast

from rich.text import Text

from ...crypto.did import SCHEME
from ...features.contacts import Contact
from ...features.messages import Message
from ...features.news import Notice
from ..client import Client
from .command import everything
from .terminal import indented, one_line

_SHORT_ID = 8
_SHORT_ADDRESS = 14
REFUSALS = {"used": "was already used", "expired": "had expired", "unknown": "is not known to them"}
REQUESTS_FULL = "The requests list is full, so strangers are turned away: accept or block some."


def short(address: str) -> str:
    """Enough of an address to type as a prefix."""
    return address.removeprefix(SCHEME)[:_SHORT_ADDRESS]


def label(contact: Contact) -> str:
    return contact.alias or short(contact.address)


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


def _is_bonded(contact: Contact) -> bool:
    return contact.trust == "direct" and contact.state == "accepted"


def _standing(contact: Contact) -> str:
    return f"{contact.trust} {contact.state} {contact.invite}"


def forked(device: str) -> str:
    return f"The log of {device} has two histories and is stopped."


class Renderer:
    def __init__(self, client: Client) -> None:
        self._me = client.address
        self._aliases = {c.address: c.alias for c in everything(client.contacts.list)}
        # What was last said of each peer. Several events can come to the same thing.
        self._said: dict[str, str] = {}

    def name(self, address: str) -> str:
        return "you" if address == self._me else self._aliases.get(address) or short(address)

    def message(self, message: Message, depth: int = 0) -> Text:
        ours = message.author == self._me
        line = Text("  " * min(depth, 20))
        line.append(f"{_when(message)} {message.id[:_SHORT_ID]} ", "dim")
        who = f"you > {self.name(message.to)}" if ours else self.name(message.author)
        line.append(one_line(who), "bold green" if ours else "bold cyan")
        notes = [
            *([message.type] if message.type != "chat" else []),
            *(
                [f"re {message.in_reply_to[:_SHORT_ID]}"]
                if message.in_reply_to and not depth
                else []
            ),
            *([message.state] if message.state != "delivered" else []),
        ]
        line.append(one_line(f" [{', '.join(notes)}]: " if notes else ": "), "dim")
        if message.erased:
            return line.append("(erased)", "dim italic")
        return line.append(indented(body_text(message)))

    def request(self, contact: Contact, messages: list[Message]) -> list[Text]:
        peer = short(contact.address)
        claims = f' who says they are "{contact.name}"' if contact.name else ""
        head = f"request from {peer}{claims}: `kith accept {peer}` or `kith block {peer}`"
        return [Text(one_line(head), "yellow"), *(self.message(each, 1) for each in messages)]

    def _is_news(self, contact: Contact, standing: str) -> bool:
        before, self._said[contact.address] = self._said.get(contact.address), standing
        return before != standing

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
                is_news = self._is_news(contact, "request")
                return self.request(contact, messages) if messages or is_news else []
            case "contact":
                contact = Contact.model_validate(data)
                self._aliases[contact.address] = contact.alias
                said = (
                    f"{label(contact)} is a contact." if _is_bonded(contact) else refusal(contact)
                )
                is_news = self._is_news(contact, _standing(contact))
                return [Text(one_line(said), "dim")] if said and is_news else []
            case "fork":
                whose = self.name(data["owner"] or data["device"])
                return [Text(one_line(f"{whose}: {forked(data['device'])}"), "bold red")]
            case _:
                return []


def _when(message: Message) -> str:
    try:
        local = message.sent_at.astimezone()
    except (OverflowError, ValueError):
        local = message.sent_at  # at the edge of the calendar, by a peer's clock
    return f"{local:%H:%M}" if local.date() == date.today() else f"{local:%Y-%m-%d %H:%M}"

"""Commands that write and read messages."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any, cast

import typer

from ...base.errors import Invalid
from ...features.messages import ACK, Message, Thread
from ...features.pages import Page
from ..client import Client
from ..node import Status
from .command import Kith, Limit, everything
from .inputs import parse_json, read_body
from .reach import Mode
from .render import Renderer
from .terminal import count
from .waiting import flush, is_level, wait_for_peer

To = Annotated[str, typer.Argument(metavar="TO", help="An alias, an address, a prefix, or self.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="A message's id, or its first 8 digits.")]
ReplyTo = Annotated[str | None, typer.Option(metavar="ID", help="The message that this answers.")]
Key = Annotated[
    str | None, typer.Option(help="An idempotency key: sending twice makes one message.")
]


def _chat_body(text: str) -> dict[str, Any]:
    if not text.strip():
        raise Invalid("the message is empty: type some text")
    return {"text": text}


def _send(kith: Kith, to: str, type: str, body: Any, reply_to: str | None, key: str | None) -> None:
    with kith.client(Mode.DIAL) as client:
        sent = client.messages.send(to, type, body, in_reply_to=reply_to, idempotency_key=key)

        def arrived(status: Status) -> bool:
            acked = type == ACK or client.messages.get(sent.id).state == "delivered"
            # A node of our own also finishes what else came up, since it is about to stop.
            return acked and ((kith.attached and type != ACK) or is_level(status))

        status = wait_for_peer(client, sent.to, arrived)
        message, contact = client.messages.get(sent.id), client.contacts.get(sent.to)
        name = Renderer(client).name(message.to)
    if message.state == "delivered":
        waits = contact.state != "accepted" and message.to != message.author
        outcome = f"delivered to {name}" + (", where it waits as a request" if waits else "")
    elif type == ACK and any(peer.synced for peer in status.peers):
        outcome = f"sent to {name}; an ack is never acknowledged"
    else:
        outcome = f"queued for {name}: {_why_queued(kith, status, contact.state == 'accepted')}"
    kith.answer(message, f"{message.id[:8]} {outcome}")


def _why_queued(kith: Kith, status: Status, accepted: bool) -> str:
    if status.paused:
        return "it goes after `kith sync resume`"
    if not accepted and any(peer.connected for peer in status.peers):
        return "it goes once they accept your request"
    cause = next((peer.error for peer in status.peers if peer.error), "they were not reached")
    return f"{cause}; it goes once both nodes run" + ("" if kith.attached else " (see `kith up`)")


def send(
    kith: Kith,
    to: To,
    type: Annotated[str, typer.Argument(metavar="TYPE", help="chat, or any type that you invent.")],
    body: Annotated[
        str, typer.Argument(metavar="BODY", help="JSON, or text for chat. - reads stdin.")
    ],
    reply_to: ReplyTo = None,
    key: Key = None,
) -> None:
    """Send a message of any type.

    For chat, a BODY that is a JSON object with a "text" is sent as that, and any other as text.

    Examples:
      kith send alice chat "hello alice"
      kith send alice task.request '{"title": "Review", "description": "Chapter 2"}'
      kith send alice sensor.reading - < reading.json
    """
    text = read_body(body)
    if type != "chat":
        return _send(kith, to, type, parse_json(text), reply_to, key)
    value = _chat_body(text)
    with suppress(Invalid):
        match parsed := parse_json(text):
            case {"text": str()}:
                value = cast("dict[str, Any]", parsed)
            case _:
                pass
    return _send(kith, to, type, value, reply_to, key)


def chat(
    kith: Kith,
    to: To,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="- reads stdin.")],
    reply_to: ReplyTo = None,
    key: Key = None,
) -> None:
    """Send text, exactly as it is.

    Examples:
      kith chat alice "see you at noon"
      kith chat alice --reply-to 3fa85f64 "noon is fine"
    """
    _send(kith, to, "chat", _chat_body(read_body(" ".join(text))), reply_to, key)


def _show(kith: Kith, client: Client, page: Page[Message], empty: str) -> None:
    """A page that is newest first, in reading order."""
    items, renderer = page.items[::-1], Renderer(client)
    kith.answer(
        Page(items=items, next=page.next), *([renderer.message(m) for m in items] or [empty])
    )


def list_(
    kith: Kith,
    peer: Annotated[
        str | None, typer.Argument(metavar="PEER", help="Only this conversation.")
    ] = None,
    limit: Limit = 50,
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Go on from a `next`.")
    ] = None,
) -> None:
    """Show recent messages, the newest last.

    Examples:
      kith list
      kith list alice -n 200
    """
    with kith.client() as client:
        if peer is None:
            page = client.messages.recent(limit=limit, after=after)
        else:
            page = client.messages.conversation(peer, order="desc", limit=limit, after=after)
        _show(kith, client, page, "No messages yet.")
        if waiting := len(client.messages.requests().items):
            kith.hint(f"{count(waiting, 'request')} to answer: see `kith requests`.")


def read(
    kith: Kith,
    peer: Annotated[
        str | None, typer.Argument(metavar="PEER", help="Only this conversation.")
    ] = None,
) -> None:
    """Show unread messages, and mark them as read.

    Examples:
      kith read
      kith read alice
    """
    with kith.client() as client:
        peers = (
            [peer]
            if peer
            else [c.peer for c in everything(client.messages.conversations) if c.unread]
        )
        unread = [
            list(everything(partial(client.messages.conversation, p, unread=True))) for p in peers
        ]
        items = [message for messages in unread for message in messages]
        _show(kith, client, Page(items=items[::-1], next=None), "Nothing is unread.")
        for messages in filter(None, unread):
            client.messages.mark_read(messages[-1].author, up_to=messages[-1].id)


def thread(kith: Kith, id: Id) -> None:
    """Show the reply tree that a message is part of.

    Examples:
      kith thread 3fa85f64
    """
    with kith.client() as client:
        replies, renderer = list(everything(partial(client.messages.thread, id))), Renderer(client)
    lines = [renderer.message(reply, reply.depth) for reply in replies]
    kith.answer(Thread(root=replies[0].id, items=replies, next=None), *lines)


def search(
    kith: Kith,
    words: Annotated[list[str], typer.Argument(metavar="WORDS")],
    peer: Annotated[
        str | None, typer.Option("--with", metavar="PEER", help="One conversation.")
    ] = None,
    limit: Limit = 50,
) -> None:
    """Find messages that hold every word. Case and accents do not matter.

    Examples:
      kith search train tickets
      kith search '"by noon"' --with alice
      kith search 'tick*'
    """
    with kith.client() as client:
        page = client.messages.search(" ".join(words), peer=peer, limit=limit)
        _show(kith, client, page, "Nothing found.")


def erase(kith: Kith, id: Id) -> None:
    """Erase a message of yours, here and at the peer.

    Examples:
      kith erase 3fa85f64
    """
    with kith.client(Mode.DIAL) as client:
        message = client.messages.erase(id)
        synced = all(peer.synced for peer in flush(client, message.to).peers)
        # A stranger's erasure may be past what the peer takes.
        told = synced and (
            message.to == message.author or client.contacts.get(message.to).state == "accepted"
        )
    rest = "the peer has been told" if told else "the peer's copy goes once that reaches them"
    kith.answer(message, f"{message.id[:8]} is erased here, and {rest}.")


commands = {
    "send": send,
    "chat": chat,
    "list": list_,
    "read": read,
    "thread": thread,
    "search": search,
    "erase": erase,
}

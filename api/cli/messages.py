"""Commands that write and read messages."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from ...base.errors import Invalid
from ...features.chat.messages import ReplyTree
from ...features.contract.pages import Page
from ...features.core.delivery import ACK, Message
from ...features.data.status import Status
from ..client import Client
from .command import AfterNext, Kith, Limit, Mode, everything
from .inputs import parse_json, read_body
from .render import Renderer
from .terminal import count
from .waiting import flush, is_synced, recipients, wait_for_peer, with_progress

To = Annotated[str, typer.Argument(metavar="TO", help="A peer, PEER/AGENT, a room, or self.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="A message's id, or its first 8 digits.")]
Conversation = Annotated[str | None, typer.Argument(metavar="PEER", help="Only this peer or room.")]
ReplyTo = Annotated[str | None, typer.Option(metavar="ID", help="The message that this answers.")]
Key = Annotated[
    str | None, typer.Option(help="An idempotency key: sending twice makes one message.")
]


Words = Annotated[list[str], typer.Argument(metavar="TEXT", help="- reads stdin.")]
Attach = Annotated[
    list[Path] | None, typer.Option("--attach", "-a", metavar="FILE", help="Repeat it for several.")
]
# How long a command that is about to stop waits for peers to fetch a small file.
_LINGER_SECONDS = 0.3


def chat_body(words: list[str]) -> dict[str, Any]:
    return _chat_body(read_body(" ".join(words)))


def _chat_body(text: str) -> dict[str, Any]:
    if not text.strip():
        raise Invalid("the message is empty: type some text")
    return {"text": text}


def uploaded(client: Client, paths: list[Path] | None) -> list[Any]:
    return [with_progress(client, client.files.add, path) for path in paths or ()]


def deliver(
    kith: Kith,
    to: str,
    type: str,
    body: Any,
    reply_to: str | None,
    key: str | None,
    paths: list[Path] | None,
) -> None:
    client = kith.client
    if paths and "/" not in to:
        client.messages.conversation(to, limit=1)  # a wrong name fails before a long upload
    files = uploaded(client, paths)
    sent = client.messages.send(
        to, type, body, in_reply_to=reply_to, idempotency_key=key, attachments=files
    )
    others = [each for each in recipients(client, sent.to) if each != client.address]

    def arrived(status: Status) -> bool:
        is_away = not any(peer.connected for peer in status.peers)
        if is_away and client.messages.get(sent.id).state == "held":
            return True
        acked = type == ACK or client.messages.get(sent.id).state == "delivered"
        # A node of our own also finishes what else came up, since it is about to stop.
        return (acked or not others) and ((kith.attached and type != ACK) or is_synced(status))

    client.mailboxes.sync()
    status = wait_for_peer(client, others or [client.address], arrived)
    message, name = client.messages.get(sent.id), Renderer(client).name(sent.to)
    is_welcome = others != [sent.to] or client.contacts.get(sent.to).state == "accepted"
    if message.state == "delivered":
        outcome = f"delivered to {name}" + ("" if is_welcome else ", where it waits as a request")
    elif message.state == "held":
        outcome = f"held for {name} by a mailbox"
    elif type == ACK and any(peer.synced for peer in status.peers):
        outcome = f"sent to {name}; an ack is never acknowledged"
    elif not others:
        outcome = f"is in {name}, which has no other members yet"
    else:
        outcome = f"queued for {name}: {_why_queued(kith, status, is_welcome)}"
    if files and not kith.attached and any(peer.connected for peer in status.peers):
        _serve_files(client)
    kith.answer(message, f"{message.id[:8]} {outcome}")
    if files and others and not kith.attached and message.state != "held":
        kith.hint("Files are fetched from a running node: `kith up` serves any that were not.")


def _serve_files(client: Client) -> None:
    """For as long as some peer keeps fetching."""
    served = -1
    while served != (served := client.status().served):
        time.sleep(_LINGER_SECONDS)


def _why_queued(kith: Kith, status: Status, accepted: bool) -> str:
    if status.paused:
        return "it goes after `kith sync resume`"
    if not accepted and any(peer.connected for peer in status.peers):
        return "it goes once they accept your request"
    if status.peers and all(peer.synced and not peer.to_send for peer in status.peers):
        return "their node has it, but has not acknowledged it, as when it runs only the store"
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
    attach: Attach = None,
) -> None:
    """Send a message of any type.

    For chat, a BODY that is a JSON object with a "text" is sent as that, and any other as text.

    Examples:
      kith send alice chat "hello alice"
      kith send alice task.request '{"title": "Review", "description": "Chapter 2"}'
      kith send alice sensor.reading - < reading.json
    """
    text = read_body(body)
    value = _chat_body(text) if type == "chat" else parse_json(text)
    with suppress(Invalid):
        match parsed := parse_json(text):
            case {"text": str()}:
                value = cast("dict[str, Any]", parsed)
            case _:
                pass
    with kith.holding(Mode.DIAL):
        deliver(kith, to, type, value, reply_to, key, attach)


def chat(
    kith: Kith,
    to: To,
    text: Words,
    reply_to: ReplyTo = None,
    key: Key = None,
    attach: Attach = None,
) -> None:
    """Send text, exactly as it is.

    Examples:
      kith chat alice "see you at noon"
      kith chat alice --reply-to 3fa85f64 "noon is fine"
    """
    body = chat_body(text)
    with kith.holding(Mode.DIAL):
        deliver(kith, to, "chat", body, reply_to, key, attach)


def _show(kith: Kith, items: list[Message], empty: str, next: str | None = None) -> None:
    lines = [*map(Renderer(kith.client).message, items)]
    kith.answer(Page(items=items, next=next), *(lines or [empty]))


def list_(
    kith: Kith,
    peer: Conversation = None,
    limit: Limit = 50,
    after: AfterNext = None,
) -> None:
    """Show recent messages, the newest last.

    Examples:
      kith list
      kith list alice -n 200
    """
    with kith.holding() as client:
        if peer is None:
            page = client.messages.recent(limit=limit, after=after)
        else:
            page = client.messages.conversation(peer, order="desc", limit=limit, after=after)
        _show(kith, page.items[::-1], "No messages yet.", page.next)
        if waiting := len(client.messages.requests().items):
            kith.hint(f"{count(waiting, 'request')} to answer: see `kith requests`.")


def read(
    kith: Kith,
    peer: Conversation = None,
) -> None:
    """Show unread messages, and mark them as read.

    Examples:
      kith read
      kith read alice
    """
    with kith.holding() as client:
        if peer:
            peers = [peer]
        else:
            peers = [c.peer for c in everything(client.messages.conversations) if c.unread]
        unread = [everything(client.messages.conversation, p, unread=True) for p in peers]
        _show(kith, [message for messages in unread for message in messages], "Nothing is unread.")
        for place, messages in zip(peers, unread, strict=True):
            if messages:
                client.messages.mark_read(place, up_to=messages[-1].id)


def thread(kith: Kith, id: Id) -> None:
    """Show the reply tree that a message is part of.

    Examples:
      kith thread 3fa85f64
    """
    replies, renderer = everything(kith.client.messages.thread, id), Renderer(kith.client)
    lines = [renderer.message(reply, reply.depth) for reply in replies]
    kith.answer(ReplyTree(root=replies[0].id, items=replies, next=None), *lines)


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
    page = kith.client.messages.search(" ".join(words), peer=peer, limit=limit)
    _show(kith, page.items[::-1], "Nothing found.", page.next)


def void(
    kith: Kith,
    peer: Conversation = None,
) -> None:
    """Show the messages, events and posts that a removal or a revocation has cut off.

    With --json it exports them. `kith file get` saves their files, and `kith room history` lists
    void edits.

    Examples:
      kith void
      kith void trip --json
    """
    _show(kith, everything(kith.client.messages.void, peer), "Nothing is void.")


def erase(kith: Kith, id: Id) -> None:
    """Erase a message of yours, here and at the peer.

    Examples:
      kith erase 3fa85f64
    """
    client = kith.dial()
    message = client.messages.erase(id)
    others = recipients(client, message.to)
    synced = all(peer.synced for peer in flush(client, *others).peers)
    # A stranger's erasure may be past what the peer takes.
    is_direct = others == [message.to] and message.to != message.author
    told = synced and (not is_direct or client.contacts.get(message.to).state == "accepted")
    rest = "the peer has been told" if told else "the peer's copy goes once that reaches them"
    kith.answer(message, f"{message.id[:8]} is erased here, and {rest}.")

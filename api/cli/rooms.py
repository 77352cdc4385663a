"""`kith room`: making rooms, and who is in them."""

from typing import Annotated

import typer

from ...base.errors import Conflict, Forbidden, Invalid, NotFound
from ...crypto import Link
from ...features.core.contacts import Contact
from ...features.core.rooms import Room
from ...features.data.status import Status
from ..client import Client
from . import messages
from .command import (
    Advertise,
    Expires,
    Kith,
    LinkArgument,
    Mode,
    NameArgument,
    Peer,
    RoomArgument,
    everything,
    unless_a_store,
)
from .inputs import read_link, seconds_in
from .render import ROOM_REFUSALS, Renderer, cut_off, short, short_room, void_so_far
from .terminal import count, table
from .waiting import flush, is_synced, wait_for_peer


def _told(client: Client, room: Room, *others: str) -> str:
    """Try briefly to tell the members, and say how that went."""
    status = flush(client, *room.members, *others)
    peers = [peer for peer in status.peers if peer.address != client.address]
    is_alone = not {*room.members, *others} - {client.address}
    return "" if is_alone or any(peer.synced for peer in peers) else " Nobody was reached yet."


def _tell_void(kith: Kith, *rooms: Room) -> None:
    """To an admin, who can accept it."""
    for room in rooms:
        for author, number in room.void.items() if kith.client.address in room.admins else ():
            kith.hint(cut_off(Renderer(kith.client).name(author), number, author, room.id))


def new(
    kith: Kith,
    name: NameArgument,
    members: Annotated[list[str] | None, typer.Argument(metavar="PEER...")] = None,
    history: Annotated[
        bool, typer.Option("--history/--no-history", help="Whether newcomers read earlier chat.")
    ] = True,
) -> None:
    """Make a room, and invite some peers.

    Examples:
      kith room new trip alice bob
      kith room new "book club" --no-history
    """
    client = kith.dial()
    room = client.rooms.create(name, members or (), shared_history=history)
    told = _told(client, room)
    if [each.name for each in everything(client.rooms.list)].count(room.name) > 1:
        kith.hint("Another room has that name, so call each by its id.")
    kith.answer(
        room, f"Made {room.name} ({room.id}) with {count(len(room.members), 'member')}.{told}"
    )


def invite(
    kith: Kith,
    room: RoomArgument,
    peers: Annotated[list[str] | None, typer.Argument(metavar="PEER...")] = None,
    uses: Annotated[
        int | None, typer.Option(help="How many may use the link.  [default: 1]")
    ] = None,
    expires: Expires = "7d",
    advertise: Advertise = None,
) -> None:
    """Invite peers; or with none, print a link to join.

    Those who join by the link do not become your contacts.

    Examples:
      kith room invite trip carol
      kith room invite trip --uses 5 --expires 2d
    """
    if peers and (uses or advertise):
        raise Invalid("give either peers, or the options of a link")
    uses, seconds = 1 if uses is None else uses, seconds_in(expires)
    client = kith.dial() if peers else kith.client
    found = client.rooms.get(room)
    if not peers:
        made = client.rooms.link(found, uses=uses, expires_in=seconds, advertise=advertise or ())
        return kith.hand_over(made, "one person" if uses == 1 else f"{uses} people", "room join")
    for contact in [client.contacts.get(peer) for peer in peers]:
        found = client.rooms.invite(found, contact)
    told = _told(client, found)
    _tell_void(kith, client.rooms.get(found))
    return kith.answer(found, f"{found.name} has {count(len(found.members), 'member')}.{told}")


def _report_joining(kith: Kith, room: Room) -> None:
    def has_come(status: Status) -> bool:
        return kith.client.rooms.get(room).state not in ("pending", "invited") and is_synced(status)

    wait_for_peer(kith.client, (), has_come)
    if (room := kith.client.rooms.get(room)).refusal:
        raise Forbidden(f"that link {ROOM_REFUSALS[room.refusal]}: ask an admin to invite you")
    if room.state == "joined":
        kith.answer(room, f"Joined {room.name}, which has {count(len(room.members), 'member')}.")
    else:
        kith.answer(room, f"{room.name} comes once your node and theirs both run: see `kith up`.")


def join(kith: Kith, link: LinkArgument) -> None:
    """Join a room by its link.

    Examples:
      kith room join kith://room/...
    """
    Link.parse(link := read_link(link), "room")
    with kith.holding(Mode.DIAL) as client:
        _report_joining(kith, client.rooms.join(link))


def accept(kith: Kith, room: RoomArgument) -> None:
    """Accept an invitation from someone who is not a direct contact.

    Examples:
      kith room accept trip
    """
    with kith.holding(Mode.DIAL) as client:
        _report_joining(kith, client.rooms.accept(room))


def leave(
    kith: Kith,
    room: RoomArgument,
    force: Annotated[bool, typer.Option("--force", help="Even as its last admin.")] = False,
) -> None:
    """Leave a room, or decline an invitation.

    Examples:
      kith room leave trip
    """
    client = kith.dial()
    found = client.rooms.get(room)
    if found.admins == [client.address] and found.members[1:] and not force:
        raise Conflict(
            "you are its last admin, so nobody could invite or remove again: "
            "appoint one with `kith room admin`, or give --force"
        )
    left = client.rooms.leave(found)
    told = _told(client, left)
    kith.answer(left, f"You are out of {left.name}.{told}")


def _state(room: Room, names: Renderer) -> str:
    if room.state == "invited" and room.invited_by:
        accept = f"`kith room accept {short_room(room.id)}`"
        return f"invited by {names.name(room.invited_by)}: {accept}"
    return f"refused: its link {ROOM_REFUSALS[room.refusal]}" if room.refusal else room.state


def list_(kith: Kith) -> None:
    """List rooms and invitations.

    Examples:
      kith room list
    """
    listed, names = everything(kith.client.rooms.list, state="all"), Renderer(kith.client)
    unread = {each.peer: each.unread for each in unless_a_store(kith.client.messages.conversations)}
    _tell_void(kith, *listed)
    rows = [
        [r.name, r.id, len(r.members) or None, unread.get(r.id) or None, _state(r, names)]
        for r in listed
    ]
    empty = "No rooms yet: `kith room new` makes one, and `kith room join` takes a link."
    headings = "room", "id", "members", "unread", "state"
    kith.answer(listed, table(headings, rows, empty))


def members(kith: Kith, room: RoomArgument) -> None:
    """List a room's members.

    Examples:
      kith room members trip
    """
    listed, me = everything(kith.client.rooms.members, room), kith.client.address
    _tell_void(kith, kith.client.rooms.get(room))
    rows = [
        ["you" if each.address == me else each.alias, each.name, each.address, each.role]
        for each in listed
    ]
    headings = "alias", "says they are", "address", "role"
    kith.answer(listed, table(headings, rows, "No members are known yet."))


def _member(client: Client, peer: str) -> Contact:
    try:
        contact = client.contacts.get(peer)
    except NotFound:
        raise NotFound(
            f"no peer is called {peer[:70]!r}: give an alias or address from `kith room members`"
        ) from None
    if contact.address == client.address:
        raise Invalid("that is you: name another member, or see `kith room leave`")
    return contact


def remove(
    kith: Kith,
    room: RoomArgument,
    peer: Peer,
    keep_later: Annotated[
        bool, typer.Option("--keep-later", help="Accept what has come since their removal.")
    ] = False,
) -> None:
    """Remove a member, who then cannot read or write.

    What they wrote stays, as far as it has reached you.

    Examples:
      kith room remove trip bob
    """
    with kith.holding(Mode.DIAL) as client:
        contact = _member(client, peer)
        # What others already hold of theirs should stay too.
        flush(client, *client.rooms.get(room).members)
        before = client.rooms.get(room).void.get(contact.address, 0)
        found = client.rooms.remove(room, contact, keep_later=keep_later)
        told = _told(client, found, contact.address)
        found = client.rooms.get(found)
        stands = "stays in" if contact.address in found.members else "is out of"
        said = f"{contact.alias or short(contact.address)} {stands} {found.name}.{told}"
        kith.answer(found, said + void_so_far(before, found.void.get(contact.address, 0)))
        _tell_void(kith, found)


def admin(
    kith: Kith,
    room: RoomArgument,
    peer: Peer,
    off: Annotated[bool, typer.Option("--off", help="Make them an ordinary member again.")] = False,
) -> None:
    """Let a member add and remove others. Only the creator can.

    Examples:
      kith room admin trip alice
      kith room admin trip alice --off
    """
    client = kith.dial()
    if off:
        flush(client, *client.rooms.get(room).members)
    found = client.rooms.appoint(room, _member(client, peer), admin=not off)
    told = _told(client, found)
    kith.answer(found, f"{found.name} has {count(len(found.admins), 'admin')}.{told}")


def send(
    kith: Kith,
    room: RoomArgument,
    text: messages.Words,
    reply_to: messages.ReplyTo = None,
    key: messages.Key = None,
    attach: messages.Attach = None,
) -> None:
    """Send text to a room. `kith list ROOM` shows its messages.

    Examples:
      kith room send trip "who has the tent?"
      kith room send trip --attach map.pdf "the route"
    """
    body = messages.chat_body(text)
    with kith.holding(Mode.DIAL) as client:
        messages.deliver(kith, client.rooms.get(room).id, "chat", body, reply_to, key, attach)

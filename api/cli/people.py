"""Commands about oneself and one's contacts."""

from contextlib import suppress
from typing import Annotated

import typer

from ...base.errors import Conflict, Invalid
from ...crypto.links import Link, unquoted
from ...features.chat.messages import Request
from ...features.core.contacts import Contact, Trust
from ...features.core.identity import Me, check_name
from ...features.data.status import Status
from ..client import Client
from ..home import Home
from ..problems import OnlyAStore
from .command import Advertise, Expires, Kith, Peer, everything, unless_a_store
from .inputs import read_link, seconds_in
from .render import REQUESTS_FULL, Renderer, label, refusal
from .terminal import count, table
from .waiting import flush_own_node, is_synced, wait_for_peer

Alias = Annotated[str | None, typer.Argument(metavar="ALIAS", help="Your name for them.")]


def _identity(kith: Kith, me: Me) -> None:
    name = [f"name     {me.name}"] if me.name else []
    kith.answer(me, *name, f"address  {me.address}", f"device   {me.device}", f"card     {me.card}")


def init(
    kith: Kith,
    name: Annotated[str | None, typer.Option(help="What to call yourself, in public.")] = None,
) -> None:
    """Create the identity, or set its name.

    Any first command creates one too. An identity that exists is never replaced.

    Examples:
      kith init --name alice
    """
    name = None if name is None else check_name(name)
    _identity(kith, kith.client.identity.rename(name) if name else kith.client.identity.get())


def id_(kith: Kith) -> None:
    """Show your address, device and card.

    The card holds no secret. Whoever has it can send you a request.

    Examples:
      kith id
      kith id --json
    """
    _identity(kith, kith.client.identity.get())


def phrase(kith: Kith) -> None:
    """Show the 24 words from which your identity derives.

    Keep them offline. Whoever has them can be you.

    Examples:
      kith phrase
    """
    if not (home := Home(kith.home.path)).exists:
        with kith.holding():
            pass
    words = home.owner().phrase
    kith.answer({"phrase": words}, words)


def invite(
    kith: Kith,
    expires: Expires = "7d",
    advertise: Advertise = None,
) -> None:
    """Print a link that makes its first user a contact.

    Examples:
      kith invite
      kith invite --expires 1h --advertise home.example:4700
    """
    seconds = seconds_in(expires)
    made = kith.client.contacts.invite(expires_in=seconds, advertise=advertise or ())
    mode = kith.client.reach.get().mode
    kith.hand_over(made, "one person", "add")
    if mode != "internet":
        kith.offer_internet()


def add(
    kith: Kith,
    link: Annotated[str, typer.Argument(metavar="LINK_OR_ADDRESS", help="- reads it from stdin.")],
    alias: Alias = None,
) -> None:
    """Add a contact from an invite, a card or an address.

    An invite makes you contacts at once. A card sends a request, which they accept.

    Examples:
      kith add kith://invite/... alice
    """
    link = read_link(link)
    if not unquoted(link).startswith("did:"):
        Link.parse(link)  # before an identity is made, which a device's link could not then join
    client = kith.dial()
    added = client.contacts.add(link, alias)

    def answered(status: Status) -> bool:
        return client.contacts.get(added).state != "pending" and is_synced(status)

    status = wait_for_peer(client, [added.address], answered)
    contact = client.contacts.get(added)
    boxes = client.mailboxes.sync().items
    reached = any(peer.connected for peer in status.peers)
    is_held = any(box.state == "synced" and contact.address in box.owners for box in boxes)
    kith.answer(contact, f"Added {label(contact)}. {_what_happens_next(contact, reached, is_held)}")


def _what_happens_next(contact: Contact, reached: bool, is_held: bool) -> str:
    if contact.state == "accepted":
        return "You are contacts."
    if reached and contact.state == "requested":
        return refusal(contact) or "Your request waits for them to accept it."
    if is_held:
        return refusal(contact) or "Their mailbox holds your greeting, and you can write already."
    return refusal(contact) or "They were not reached yet, but you can write already."


def contacts(kith: Kith) -> None:
    """List contacts, with their tier and presence.

    Examples:
      kith contacts
    """
    listed = sorted(everything(kith.client.contacts.list), key=lambda each: label(each).casefold())
    presence = {each.address: each for each in unless_a_store(kith.client.presence.list)}
    unread = {each.peer: each.unread for each in unless_a_store(kith.client.messages.conversations)}

    def introduction(contact: Contact) -> str:
        by = next((label(each) for each in listed if each.address == contact.introduced_by), "")
        return f'introduced by {by} as "{contact.name or ""}"'

    def row(contact: Contact) -> list[object]:
        present = presence.get(contact.address)
        notes = [
            present and present.online and "online",
            present and present.status,
            contact.trust is Trust.DIRECT and not contact.teams and _WAITS.get(contact.state),
            bool(contact.teams) and "team",
            contact.introduced_by and contact.trust is not Trust.DIRECT and introduction(contact),
            refusal(contact) and f"invite {contact.invite}",
        ]
        said = ", ".join(note for note in notes if isinstance(note, str)) or None
        return [
            contact.alias,
            contact.address,
            contact.trust,
            unread.get(contact.address) or None,
            said,
        ]

    headings = "alias", "address", "trust", "unread", "status"
    empty = "No contacts yet: `kith invite` makes a link, and `kith add` takes one."
    shown = [each for each in listed if each.alias or each.trust is not Trust.BLOCKED]
    kith.answer(listed, table(headings, map(row, shown), empty))
    if hidden := len(listed) - len(shown):
        kith.hint(f"And {count(hidden, 'blocked stranger')}, whom --json lists.")


_WAITS = {"pending": "invite not yet answered", "requested": "not yet accepted"}


def _requests(client: Client) -> list[Request]:
    """A node that is only a store knows who asks, but shows no messages."""
    with suppress(OnlyAStore):
        return everything(client.messages.requests)
    strangers = everything(client.contacts.strangers)
    return [Request(address=each.address, contact=each, messages=[]) for each in strangers]


def requests(kith: Kith) -> None:
    """List strangers who have written or are introduced, with their messages.

    Examples:
      kith requests
      kith accept z6MkhaXg carol
    """
    listed, renderer = _requests(kith.client), Renderer(kith.client)
    is_full = kith.client.status().requests_full
    lines = [line for each in listed for line in renderer.request(each.contact, each.messages)]
    kith.answer(listed, *(lines or ["No requests."]))
    if is_full:
        kith.hint(REQUESTS_FULL)


def _change(kith: Kith, peer: str, trust: Trust | None, alias: str | None) -> None:
    client = kith.dial() if trust is Trust.DIRECT else kith.client
    contact = client.contacts.update(peer, trust=trust, alias=alias)
    if trust is Trust.DIRECT:
        flush_own_node(kith, contact.address)
    kith.answer(contact, f"{label(contact)} is {_TIERS[contact.trust]}.")
    if trust and contact.rules and trust is not Trust.BLOCKED:
        kith.hint("Your rules for them still hold: see `kith policy PEER`.")


_TIERS = {
    Trust.DIRECT: "a direct contact",
    Trust.REFERRED: "referred: their messages and calls wait for approval",
    Trust.PUBLIC: "public: their messages wait as requests",
    Trust.BLOCKED: "blocked",
}


def accept(kith: Kith, peer: Peer, alias: Alias = None) -> None:
    """Accept a request, which makes a direct contact.

    Examples:
      kith accept z6MkhaXg carol
    """
    _change(kith, peer, Trust.DIRECT, alias)


def decline(kith: Kith, peer: Peer) -> None:
    """Decline an introduction. They stay a stranger, and are not blocked.

    Examples:
      kith decline z6MkhaXg
    """
    contact = kith.client.contacts.get(peer)
    if not contact.introduced_by or contact.trust is not Trust.PUBLIC:
        raise Conflict(f"no introduction of {label(contact)} waits: see `kith requests`")
    contact = kith.client.contacts.update(contact.address, trust=Trust.PUBLIC)
    kith.answer(contact, f"Declined: {label(contact)} stays a stranger.")


def block(
    kith: Kith,
    peer: Annotated[str | None, typer.Argument(metavar="PEER")] = None,
    strangers: Annotated[
        bool, typer.Option("--strangers", help="Every stranger in `kith requests`.")
    ] = False,
) -> None:
    """Refuse a peer: nothing goes to them or comes from them.

    Examples:
      kith block z6MkhaXg
      kith block --strangers
    """
    if strangers == (peer is not None):
        raise Invalid("name one peer, or give --strangers: see `kith block --help`")
    if peer is not None:
        return _change(kith, peer, Trust.BLOCKED, None)
    known = {contact.address for contact in everything(kith.client.contacts.list)}
    unknown = [each.address for each in _requests(kith.client) if each.address not in known]
    blocked = [kith.client.contacts.update(address, trust=Trust.BLOCKED) for address in unknown]
    return kith.answer(blocked, f"Blocked {count(len(blocked), 'stranger')}.")


def trust(kith: Kith, peer: Peer, tier: Annotated[Trust, typer.Argument(metavar="TIER")]) -> None:
    """Set a peer's tier: blocked, public, referred or direct.

    Examples:
      kith trust bob direct
    """
    _change(kith, peer, tier, None)


def alias(kith: Kith, peer: Peer, name: Annotated[str, typer.Argument(metavar="ALIAS")]) -> None:
    """Give a peer a name of your own.

    Examples:
      kith alias z6MkhaXg bob
    """
    _change(kith, peer, None, name)


def presence(
    kith: Kith,
    status: Annotated[str, typer.Argument(metavar="STATUS")],
    capability: Annotated[list[str] | None, typer.Option(help="Something that you offer.")] = None,
) -> None:
    """Tell your direct contacts how you are. `kith contacts` shows theirs.

    Examples:
      kith presence "back on Monday"
      kith presence available --capability translate
    """
    said = kith.dial().presence.set(status, capability or ())
    flush_own_node(kith)
    kith.answer(said, f"Your status is now: {said.status}")

"""This home's card and links, and the names that owners give themselves."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

from pydantic import Field

from ....base.errors import Invalid
from ....crypto import Invite, Link, to_did
from ....crypto.links import MAX_ENDPOINTS, MAX_NAME
from ....store import Channel, Event, Kind, Post, Snapshot, Store, View
from ....sync import Endpoint
from ...contract import (
    AGENT,
    OWNER,
    Feature,
    Service,
    Setup,
    Stream,
    Table,
    TypedProjection,
    Value,
    operation,
    port,
)
from .values import Me


class PublicName(Value):
    """The name that an owner gives in public."""

    name: str = Field(max_length=MAX_NAME)


PROFILE = Stream("kith.profile", [Kind.PUBLIC], {"profile": PublicName})
_PROFILE = Table("profile", str)


class PublicNames(TypedProjection):
    """Each owner's newest name."""

    name = "profiles"
    events = PROFILE
    version = 2

    def update(self, event: Event, body: PublicName, view: View) -> None:
        _PROFILE(view)["name"] = body.name


def name_of(snapshot: Snapshot, owner: str) -> str | None:
    """What an owner calls themselves. Nobody vouches for it."""
    return _PROFILE(snapshot.view(PublicNames, Channel.public(owner).id)).get("name") or None


def check_name(name: str, what: str = "a name") -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    # Joiners are part of Persian names and of emoji.
    if (
        not 0 < len(name) <= MAX_NAME
        or not name.translate({0x200C: None, 0x200D: None}).isprintable()
    ):
        raise Invalid(f"{what} is 1 to {MAX_NAME} printable characters")
    return name


def parse_advertised(texts: Sequence[str]) -> tuple[str, ...]:
    if len(texts) > MAX_ENDPOINTS:
        raise Invalid(f"a link carries at most {MAX_ENDPOINTS} addresses")
    endpoints = [Endpoint.parse(text) for text in texts]
    if not all(endpoint.port for endpoint in endpoints):
        raise Invalid("an advertised address needs its real port, not 0")
    return tuple(map(str, endpoints))


class Identity(Service):
    """This home's address, device, card and public name."""

    part = "identity"

    def __init__(self, store: Store, setup: Setup) -> None:
        self._store, self._setup = store, setup

    @cached_property
    def endpoints(self) -> tuple[str, ...]:
        """Where links and handshakes say that this device can be reached."""
        return self.first_endpoints()

    def move(self, endpoints: tuple[str, ...]) -> bool:
        """Give out these endpoints from now on. Returns whether they are new."""
        before, self.endpoints = self.endpoints, endpoints
        return endpoints != before

    @port
    def first_endpoints(self) -> tuple[str, ...]:
        """The endpoints that the node starts with."""
        return tuple(self._setup.endpoints)

    @port
    def with_leads(self, link: Link, /) -> Link:
        """The link, with the owner's mailboxes added."""
        return link

    @port
    def noting_leads(self, link: Link, /) -> list[Post]:
        """What to write in order to remember the mailboxes in another's link."""
        return []

    @operation("GET /identity", OWNER | AGENT)
    def get(self) -> Me:
        """Get this home's address, device and card."""
        link = self.link()
        device = to_did(link.certificate.device)
        return Me(address=self._store.me, device=device, card=str(link), name=link.name or None)

    def link(self, invite: Invite | None = None, advertise: Sequence[str] = ()) -> Link:
        """This device's card, or with an invite a link that carries its ticket."""
        endpoints = parse_advertised(advertise) or self.endpoints
        with self._store.read() as snapshot:
            name = name_of(snapshot, self._store.me)
        return self.with_leads(Link(self._store.certificate, name or "", endpoints, invite))

    @operation("PATCH /identity", OWNER, id="rename", body="NewName")
    async def rename(self, name: str) -> Me:
        """Set the name that anyone with the card can read."""
        await self._store.write(*self.renaming(name))
        return self.get()

    def renaming(self, name: str) -> list[Post]:
        """What to write in order to take that name."""
        profile, public = PublicName(name=check_name(name)), Channel.public(self._store.me)
        is_new = profile.name != self.link().name
        return [PROFILE.post(public, profile)] if is_new else []


FEATURE = Feature(
    "identity", events=[PROFILE], projections=[PublicNames], services=[Identity], tag="contacts"
)

"""Which mailboxes an owner uses: the roster in their public channel, and notes of links in `self`.

Only an owner's own logs count in their public channel, and later changes sort later. So nobody can
forge a roster, and an old one that comes late changes nothing.
"""

from typing import Annotated

from pydantic import Field

from ....crypto.links import MAX_ENDPOINT, MAX_ENDPOINTS, MAX_MAILBOXES, Lead
from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ....store.database import u64
from ...contract import Hex, Value

STREAM = "kith.mailboxes"
ADOPTED, LEADS = "kith.mailboxes.adopted", "kith.mailboxes.leads"
_LISTED, _SERIAL = b"m", b"s"


class Way(Value):
    key: str = Field(pattern="^[0-9a-f]{64}$")
    # With none, a roster's event takes the mailbox off.
    endpoints: tuple[Annotated[str, Field(max_length=MAX_ENDPOINT)], ...] = Field(
        max_length=MAX_ENDPOINTS
    )
    token: Hex = ""  # a ticket or a pass, which only `self` holds

    @staticmethod
    def of(lead: Lead) -> "Way":
        return Way(key=lead.key.hex(), endpoints=lead.endpoints, token=lead.pass_.hex())

    @property
    def lead(self) -> Lead:
        return Lead(bytes.fromhex(self.key), self.endpoints, bytes.fromhex(self.token))


class Noted(Value):
    """What a link said. It holds until the roster has caught up with it."""

    serial: int
    ways: tuple[Way, ...]


class Rosters(Projection):
    name = "mailboxes"
    stream = STREAM
    kinds = (Kind.PUBLIC,)

    def apply(self, event: Event, view: View) -> None:
        way = Way.model_validate(event.body)
        key, listed = bytes.fromhex(way.key), list(view.keys(_LISTED))
        if not way.endpoints:
            view.delete(_LISTED + key)
        elif _LISTED + key in listed or len(listed) < MAX_MAILBOXES:
            view.put(_LISTED + key, way.model_dump_json(exclude={"token"}).encode())
        view.put(_SERIAL, u64(event.clock))


def roster_of(snapshot: Snapshot, owner: str) -> tuple[int, dict[bytes, tuple[str, ...]]]:
    """Its serial, and each mailbox's endpoints."""
    view = snapshot.view(Rosters, Channel.public(owner).id)
    rows = view.under(_LISTED).scan()
    return view.number(_SERIAL), {key: Way.model_validate_json(row).endpoints for key, row in rows}


def listing(me: str, key: bytes, endpoints: tuple[str, ...]) -> Post:
    return Post(Channel.public(me), STREAM, "mailbox", {"key": key.hex(), "endpoints": endpoints})

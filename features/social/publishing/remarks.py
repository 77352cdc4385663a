"""Comments and stars, which are both **remarks**.

A remark goes only to the post's author, in the channel that the two share. The author's node
**relays** it beside the post, as a proof that its writer signed it. So it reaches just the post's
audience, and an author can withhold a remark but cannot make one up.
"""

from base64 import b64decode

from pydantic import ConfigDict, Field

from ....base.errors import Malformed
from ....crypto.links import MAX_NAME
from ....store import Channel, Event, Kind, View, disclosure
from ...contract import Given, Stream, Table, TypedProjection, Value
from .events import TEXTS
from .values import MAX_COMMENT

COMMENT, STAR = "comment", "star"
# From one owner to another, erased ones included, since each makes its recipient write.
MAX_REMARKS = 10_000
MAX_PROOF = 24 << 10


class CommentBody(Given):
    """A comment on the post that the event replies to, with the name that its writer goes by."""

    text: str = Field(min_length=1, max_length=MAX_COMMENT)
    name: str | None = Field(max_length=MAX_NAME)


class Star(Given):
    """A star on the post that the event replies to."""


class Relay(Value):
    """A remark that the post's author has relayed, and the id of the event that did so."""

    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    writer: str
    remark: bytes
    event: bytes


REMARKS = Stream[CommentBody | Star](
    "kith.words.remarks", [Kind.SELF, Kind.DIRECT], {COMMENT: CommentBody, STAR: Star}
)
# Each body is the proof of a remark, in base64.
RELAYS = Stream("kith.words.relays", TEXTS.kinds, {COMMENT: str, STAR: str})

COUNTS = Table("counts", int)  # by writer
SENT = Table("sent", bytes)  # the ids of remarks, by writer, post, type and place
# By post, type and place.
RELAYED = Table("relayed", Relay, indexes={"writer": lambda relay: relay.writer})


def proved(relay: Event) -> Event:
    """The remark within a relay. Raises unless the proof holds and the remark is about its post."""
    if len(proof := RELAYS.decode(relay)) > MAX_PROOF:
        raise Malformed("a proof is too long")
    remark = disclosure.check(b64decode(proof, validate=True)).event
    meant = Channel.between(remark.author, relay.author).id, relay.reply_to, relay.type
    if remark.stream != REMARKS.name or (remark.channel, remark.reply_to, remark.type) != meant:
        raise Malformed("the remark was about something else")
    REMARKS.decode(remark)
    return remark


class Remarks(TypedProjection):
    """The remarks that each side of a channel has sent, up to `MAX_REMARKS` each."""

    name = "remarks"
    events = REMARKS
    version = 2

    def apply(self, event: Event, view: View) -> None:
        """Erased remarks count towards the limit too."""
        counts = COUNTS(view)
        count = counts[event.author] = (counts.get(event.author) or 0) + 1
        if count <= MAX_REMARKS:
            super().apply(event, view)

    def update(self, event: Event, body: CommentBody | Star, view: View) -> None:
        if event.reply_to:
            SENT(view)[event.author, event.reply_to, event.type, event.place] = event.id


class Relays(TypedProjection):
    """The relays whose proofs hold, in the order in which the posts' author wrote them."""

    name = "relays"
    events = RELAYS
    version = 2

    def update(self, event: Event, body: str, view: View) -> None:
        if event.reply_to:
            remark = proved(event)
            relay = Relay(writer=remark.author, remark=remark.id, event=event.id)
            RELAYED(view)[event.reply_to, event.type, event.place] = relay

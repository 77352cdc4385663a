"""Comments and stars, which are both **remarks**.

One goes only to the post's author, in the channel that the two share. The author's node **relays**
it beside the post, as a proof that its writer signed it. So it reaches just the post's audience,
and an author can withhold one but cannot make one up.
"""

from base64 import b64decode

from pydantic import Field

from ....base.errors import Malformed
from ....crypto import from_did
from ....crypto.links import MAX_NAME
from ....store import Channel, Event, Kind, Projection, View, disclosure
from ....store.channels import WORDS
from ....store.database import u64
from ...contract import Given
from .values import MAX_COMMENT

REMARKS, RELAYS = f"{WORDS}remarks", f"{WORDS}relays"
COMMENT, STAR = "comment", "star"
MARKS = {COMMENT: b"c", STAR: b"s"}
BY_POST, BY_WRITER, COUNT = b"p", b"w", b"n"
# From one owner to another, erased ones included, since each makes its recipient write.
MAX_REMARKS = 10_000
MAX_PROOF = 24 << 10


class Said(Given):
    text: str = Field(min_length=1, max_length=MAX_COMMENT)
    name: str | None = Field(max_length=MAX_NAME)


def check(remark: Event) -> None:
    is_star = remark.type == STAR and remark.body == {}
    if remark.stream != REMARKS or not remark.reply_to or remark.type not in MARKS:
        raise Malformed("it is no remark")
    if not is_star:
        Said.model_validate(remark.body if remark.type == COMMENT else None)


def proved(relay: Event) -> Event:
    """The remark within."""
    if len(relay.body) > MAX_PROOF:
        raise Malformed("a proof is too long")
    remark = disclosure.check(b64decode(relay.body, validate=True)).event
    check(remark)
    meant = Channel.between(remark.author, relay.author).id, relay.reply_to, relay.type
    if (remark.channel, remark.reply_to, remark.type) != meant:
        raise Malformed("the remark was about something else")
    return remark


class Remarks(Projection):
    """Each side's that stand, by post."""

    name = "remarks"
    stream = REMARKS
    kinds = (Kind.SELF, Kind.DIRECT)

    def apply(self, event: Event, view: View) -> None:
        writer = from_did(event.author)
        count = int.from_bytes(view.get(COUNT + writer) or b"") + 1
        view.put(COUNT + writer, u64(count))
        if count <= MAX_REMARKS and event.reply_to and not event.erased:
            check(event)
            view.put(BY_WRITER + writer + event.reply_to + MARKS[event.type] + event.place, b"")


class Relays(Projection):
    """Those whose proofs hold: by post, in the author's order, and by writer."""

    name = "relays"
    stream = RELAYS
    kinds = (Kind.PAGES, Kind.FRIENDS_PAGES)

    def apply(self, event: Event, view: View) -> None:
        if event.reply_to and not event.erased:
            remark = proved(event)
            writer, about = from_did(remark.author), event.reply_to + MARKS[event.type]
            view.put(BY_POST + about + event.place, writer + remark.id)
            view.put(BY_WRITER + writer + remark.id + event.id, about)

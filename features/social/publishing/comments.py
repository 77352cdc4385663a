"""Commenting on a post, starring it, and reading what others have said."""

from ....base.errors import Conflict, Forbidden, Invalid, NotFound
from ....crypto import from_did
from ....store import Channel, Erasure, Event, Post
from ...contract import DEFAULT_LIMIT, Page, Service, ids, page_of
from ...core.identity import name_of
from ...core.policy import Verdict
from .drafts import tidy
from .events import CARDS
from .publications import Publications
from .relaying import Relaying, may_remark
from .remarks import COMMENT, COUNT, MAX_REMARKS, REMARKS, STAR, Remarks, proved
from .shelf import Held, Shelf
from .values import MAX_COMMENT, Comment, PostCard, Retracted


def comment_of(shelf: Shelf, remark: Event, *, is_shown: bool) -> Comment:
    said = remark.body
    return Comment(
        id=remark.id.hex(),
        post=(remark.reply_to or b"").hex(),
        author=remark.author,
        alias=shelf.follows.alias(remark.author),
        name=said["name"],
        text=said["text"],
        sent_at=remark.time,
        state="shown" if is_shown else "pending",
    )


def _listed(shelf: Shelf, held: Held) -> dict[str, bytes | None]:
    """By their ids: those shown, each with its relay's, and then those that are pending."""
    people = shelf.people
    found: dict[str, bytes | None] = {e.remark.hex(): e.relay for e in shelf.relayed(held, COMMENT)}
    writers = [people.me]
    if held.site.author == people.me:
        peers = map(people.by_channel.get, shelf.snapshot.timeline.channels(REMARKS))
        writers = [p for p in peers if p and may_remark(shelf, p, held.site) is not Verdict.DENY]
    for writer in writers:
        for id in shelf.sent(held, writer, COMMENT):
            found.setdefault(id.hex(), None)
    return found


def _comment(shelf: Shelf, id: str, relay: bytes | None) -> Comment:
    (event,) = shelf.snapshot.timeline.many([relay or bytes.fromhex(id)])
    return comment_of(shelf, proved(event) if relay else event, is_shown=bool(relay))


class Comments(Service):
    part = "comments"

    def __init__(self, press: Publications) -> None:
        self._press, self._store, self._me = press, press.store, press.store.me
        self.relaying = Relaying(press)

    def _remark(self, shelf: Shelf, held: Held, type: str, body: object) -> Post:
        channel = Channel.between(self._me, held.site.author)
        if (
            shelf.snapshot.view(Remarks, channel.id).number(COUNT + from_did(self._me))
            >= MAX_REMARKS
        ):
            raise Conflict(
                f"one author takes at most {MAX_REMARKS:,} comments and stars from you: "
                "send a message instead"
            )
        return Post(channel, REMARKS, type, body, held.id, erasable=True)

    async def _passed_on(self, author: str) -> None:
        """The owner's own are relayed at once (rule 13). Others' come back with the pages."""
        if author == self._me:
            await self.relaying.catch_up([Channel.own(self._me).id])
        else:
            self._press.follows.want(author)

    async def add(self, post: str, text: str) -> Comment:
        """It is pending until the author's node has put it beside the post."""
        if not (text := tidy(text, MAX_COMMENT, "a comment").strip()):
            raise Invalid("a comment needs some text")
        with self._press.shelf() as shelf:
            held, name = shelf.find(post), name_of(shelf.snapshot, self._me)
            remark = self._remark(shelf, held, COMMENT, {"text": text, "name": name})
        (event,) = await self._store.write(remark)
        await self._passed_on(held.site.author)
        with self._press.shelf() as shelf:
            is_shown = any(each.remark == event.id for each in shelf.relayed(held, COMMENT))
            return comment_of(shelf, event, is_shown=is_shown)

    async def star(self, post: str, starred: bool = True) -> PostCard:
        """Doing so twice changes nothing."""
        async with self._press.editing:
            with self._press.shelf() as shelf:
                held = shelf.find(post)
                stars = shelf.snapshot.timeline.many(shelf.sent(held, self._me, STAR))
                new = [self._remark(shelf, held, STAR, {})] if starred and not stars else []
            channel = Channel.between(self._me, held.site.author)
            await self._store.write(*new, *(Erasure(channel, s) for s in stars if not starred))
        await self._passed_on(held.site.author)
        with self._press.shelf() as shelf:
            return shelf.describe(shelf.get(held.id) or held)

    async def remove(self, comment: str) -> Retracted:
        """Erase a comment of the owner's, or take down one that is on their post."""
        with self._press.shelf() as shelf:
            remark = ids.find(
                shelf.snapshot, comment, lambda e: (e.stream, e.type) == (REMARKS, COMMENT)
            )
            if not remark or remark.erased:
                raise NotFound("no comment by you or on your posts has that id: see `kith open`")
            held, peer = shelf.get(remark.reply_to or remark.id), shelf.people.by_channel
        if remark.author == self._me:
            channel = Channel.between(self._me, peer.get(remark.channel, self._me))
            await self._store.write(Erasure(channel, remark))
        elif held and held.site.author == self._me:
            channel = self._press.channel(held.site.cards)
            await self._store.write(Post(channel, CARDS, "retraction", {}, remark.id))
        else:
            raise Forbidden("that comment is not on a post of yours: see `kith open`")
        await self.relaying.catch_up([remark.channel])
        return Retracted(id=remark.id.hex())

    def list(
        self, post: str, *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Comment]:
        """In the order in which the author's node took them."""
        with self._press.shelf() as shelf:
            listed = _listed(shelf, shelf.find(post))
            page = page_of([*listed], str, after, limit)
            return Page(
                items=[_comment(shelf, id, listed[id]) for id in page.items], next=page.next
            )

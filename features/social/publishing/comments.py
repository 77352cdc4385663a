"""Commenting on a post, starring it, and reading what others have said."""

from dataclasses import dataclass

from ....base.errors import Conflict, Forbidden, Invalid, NotFound
from ....store import Channel, Erasure, Event, Post, Store
from ...contract import OWNER, Service, find, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core.identity import name_of
from ...core.policy import Verdict
from .drafts import tidy
from .follows import Follows
from .publications import Publications
from .relaying import Relayer, may_remark
from .remarks import COMMENT, COUNTS, MAX_REMARKS, REMARKS, STAR, CommentBody, Remarks, Star, proved
from .values import MAX_COMMENT, Comment, PostCard, Retracted
from .views import PostViews, StoredPost


def comment_of(views: PostViews, remark: Event, *, is_shown: bool) -> Comment:
    return Comment(
        id=remark.id.hex(),
        post=(remark.reply_to or b"").hex(),
        author=remark.author,
        alias=views.follows.alias(remark.author),
        sent_at=remark.time,
        state="shown" if is_shown else "pending",
        **dict(REMARKS.decode(remark)),
    )


def _listed(views: PostViews, post: StoredPost) -> dict[str, bytes | None]:
    """The ids of the comments that are shown, each with its relay's, and then those pending."""
    people = views.people
    found: dict[str, bytes | None] = {e.remark.hex(): e.event for e in views.relayed(post, COMMENT)}
    writers = [people.me]
    if post.site.author == people.me:
        peers = map(people.by_channel.get, views.snapshot.timeline.channels(REMARKS.name))
        writers = [p for p in peers if p and may_remark(views, p, post.site) is not Verdict.DENY]
    for writer in writers:
        for id in views.sent(post, writer, COMMENT):
            found.setdefault(id.hex(), None)
    return found


def _comment(views: PostViews, id: str, relay: bytes | None) -> Comment:
    (event,) = views.snapshot.timeline.many([relay or bytes.fromhex(id)])
    return comment_of(views, proved(event) if relay else event, is_shown=bool(relay))


def _is_comment(event: Event) -> bool:
    return (event.stream, event.type) == (REMARKS.name, COMMENT)


@dataclass(eq=False)
class Comments(Service):
    """Comments and stars on posts."""

    part = "comments"

    store: Store
    publications: Publications
    follows: Follows
    relayer: Relayer

    def _remark(self, views: PostViews, post: StoredPost, body: CommentBody | Star) -> Post:
        channel = Channel.between(self.store.me, post.site.author)
        counts = COUNTS(views.snapshot.view(Remarks, channel.id))
        if (counts.get(self.store.me) or 0) >= MAX_REMARKS:
            raise Conflict(
                f"one author takes at most {MAX_REMARKS:,} comments and stars from you: "
                "send a message instead"
            )
        return REMARKS.post(channel, body)._replace(reply_to=post.id, erasable=True)

    async def _seek_relay(self, author: str) -> None:
        """On the owner's post a remark is relayed at once. Else its relay comes with the pages."""
        if author == self.store.me:
            await self.relayer.catch_up([Channel.own(author).id])
        else:
            self.follows.want(author)

    @operation("POST /posts/{post}/comments", OWNER, id="add_comment", body="NewComment")
    async def add(self, post: str, text: str) -> Comment:
        """Comment on a post. The post's readers see it once its author's node has taken it."""
        if not (text := tidy(text, MAX_COMMENT, "a comment").strip()):
            raise Invalid("a comment needs some text")
        with self.publications.read() as views:
            stored, name = views.find(post), name_of(views.snapshot, self.store.me)
            remark = self._remark(views, stored, CommentBody(text=text, name=name))
        (event,) = await self.store.write(remark)
        await self._seek_relay(stored.site.author)
        with self.publications.read() as views:
            is_shown = any(each.remark == event.id for each in views.relayed(stored, COMMENT))
            return comment_of(views, event, is_shown=is_shown)

    @operation("PUT /posts/{post}/star", OWNER, id="star", undo=("unstar", "Take your star back."))
    async def star(self, post: str, starred: bool = True) -> PostCard:
        """Star a post. Twice is the same as once. In Python, `starred=False` takes it back."""
        async with self.publications.editing:
            with self.publications.read() as views:
                stored = views.find(post)
                stars = views.snapshot.timeline.many(views.sent(stored, self.store.me, STAR))
                new = [self._remark(views, stored, Star())] if starred and not stars else []
            channel = Channel.between(self.store.me, stored.site.author)
            await self.store.write(*new, *(Erasure(channel, s) for s in stars if not starred))
        await self._seek_relay(stored.site.author)
        with self.publications.read() as views:
            return views.describe(views.get(stored.id) or stored)

    @operation("DELETE /comments/{comment}", OWNER, id="remove_comment")
    async def remove(self, comment: str) -> Retracted:
        """Erase a comment of yours, or take down one that is on your post."""
        me = self.store.me
        with self.publications.read() as views:
            remark = find(views.snapshot, comment, _is_comment)
            if not remark or remark.erased:
                raise NotFound("no comment by you or on your posts has that id: see `kith open`")
            post, peer = views.get(remark.reply_to), views.people.by_channel.get(remark.channel, me)
        if remark.author == me:
            await self.store.write(Erasure(Channel.between(me, peer), remark))
        elif post and post.site.author == me:
            await self.store.write(self.publications.retraction(post.site, remark.id))
        else:
            raise Forbidden("that comment is not on a post of yours: see `kith open`")
        await self.relayer.catch_up([remark.channel])
        return Retracted(id=remark.id.hex())

    @operation("GET /posts/{post}/comments", OWNER, id="list_comments")
    def list(
        self, post: str, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Comment]:
        """A post's comments, in the order that its author's node took them, then those pending."""
        with self.publications.read() as views:
            listed = _listed(views, views.find(post))
            page = page_of([*listed], str, after, limit)
            comments = [_comment(views, id, listed[id]) for id in page.items]
        return Page(items=comments, next=page.next)

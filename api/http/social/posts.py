"""Posts, their comments and stars, the feed and Atom. All are the owner's alone."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.social.publishing import (
    FETCH_SECONDS,
    Audience,
    Comment,
    Opened,
    PostCard,
    PostKind,
    PostPreview,
    Published,
    Retracted,
)
from ..access import OwnerOnAnyClient
from ..common import After, Key, Limit, Wait

router = APIRouter(tags=["publishing"])


class NewPost(Given):
    text: str = Field(description="Markdown")
    title: str | None = None
    audience: Audience = "friends"
    topics: list[str] = Field(default=[])
    path: str | None = Field(default=None, description="By default, made from a page's title")
    kind: PostKind | None = Field(default=None, description="`page` with a title, else `note`")
    price: str | None = None
    idempotency_key: str | None = None


class PostChange(Given):
    text: str | None = None
    title: str | None = None
    topics: list[str] | None = None
    path: str | None = None
    price: str | None = None
    revision: str | None = Field(default=None, description="A 409 unless it is still the newest")


class Markdown(Given):
    text: str
    path: str = Field(default="", description="Where it is to be, for relative links")


class NewComment(Given):
    text: str


class Atom(Response):
    media_type = "application/atom+xml"


@router.post("/posts")
async def publish(node: OwnerOnAnyClient, new: NewPost, key: Key = None) -> Published:
    """Publish a note, a page or a listing. It is for friends unless it says `public`."""
    return await node.posts.publish(
        **dict(new.model_copy(update={"idempotency_key": key} if key else {}))
    )


@router.get("/posts")
async def list_posts(
    node: OwnerOnAnyClient,
    author: str | None = None,
    topic: str | None = None,
    kind: PostKind | None = None,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Published]:
    """One author's or every known peer's, newest first. It fetches nothing."""
    return await node.posts.list(author, topic=topic, kind=kind, after=after, limit=limit)


@router.get("/posts/{post}")
async def get_post(node: OwnerOnAnyClient, post: str, wait: Wait = FETCH_SECONDS) -> Published:
    """One post with its text, which is fetched if need be."""
    return await node.posts.get(post, wait=wait)


@router.patch("/posts/{post}")
async def edit_post(node: OwnerOnAnyClient, post: str, change: PostChange) -> Published:
    """Change the fields given. The earlier text is erased."""
    return await node.posts.edit(post, **dict(change))


@router.delete("/posts/{post}")
async def retract_post(node: OwnerOnAnyClient, post: str) -> Retracted:
    """Erase a post of yours, with its comments and stars."""
    return await node.posts.retract(post)


@router.get("/pages")
async def open_page(
    node: OwnerOnAnyClient,
    url: Annotated[str, Query(description="kith://ADDRESS/path")],
    wait: Wait = FETCH_SECONDS,
) -> Opened:
    """The post at an address, and its author. A 404 for absent and forbidden alike."""
    return await node.posts.open(url, wait=wait)


@router.post("/preview")
async def preview(node: OwnerOnAnyClient, given: Markdown) -> PostPreview:
    """Render Markdown as readers would see it."""
    return await node.posts.preview(given.text, given.path)


@router.get("/feed")
async def read_feed(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Published]:
    """Your posts, and those of the authors and topics that you follow, newest first."""
    return await node.posts.feed(after=after, limit=limit)


@router.get("/atom", response_class=Atom)
async def export_atom(
    node: OwnerOnAnyClient,
    author: str | None = None,
    feed: bool = False,
    friends: Annotated[bool, Query(description="Include posts for friends")] = False,
    limit: Limit = DEFAULT_LIMIT,
) -> Atom:
    """The newest public posts: yours, an author's, or your feed's."""
    return Atom(await node.posts.atom(author, feed=feed, friends=friends, limit=limit))


@router.get("/posts/{post}/comments")
async def list_comments(
    node: OwnerOnAnyClient, post: str, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Comment]:
    """In the order in which the author's node took them, and then those pending."""
    return node.comments.list(post, after=after, limit=limit)


@router.post("/posts/{post}/comments")
async def add_comment(node: OwnerOnAnyClient, post: str, new: NewComment) -> Comment:
    """Comment. Whoever may read the post sees it once its author's node has taken it."""
    return await node.comments.add(post, new.text)


@router.delete("/comments/{comment}")
async def remove_comment(node: OwnerOnAnyClient, comment: str) -> Retracted:
    """Erase a comment of yours, or take down one that is on your post."""
    return await node.comments.remove(comment)


@router.put("/posts/{post}/star")
async def star(node: OwnerOnAnyClient, post: str) -> PostCard:
    """Star a post."""
    return await node.comments.star(post)


@router.delete("/posts/{post}/star")
async def unstar(node: OwnerOnAnyClient, post: str) -> PostCard:
    """Take your star back."""
    return await node.comments.star(post, False)

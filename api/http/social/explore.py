"""Profiles, following and Explore. All are the owner's alone."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.social.explore import SEARCH_SECONDS, ExploreResults, Trend
from ....features.social.publishing import Followed, PostCard, PostKind, Profile
from ..access import OwnerOnAnyClient
from ..common import After, Limit

router = APIRouter(tags=["explore"])


class ProfileChange(Given):
    name: str | None = None
    about: str | None = None


class NewFollow(Given):
    author: str = Field(description="A known peer, a card, an address or a page's URL")
    alias: str | None = None


@router.get("/profiles/{peer}")
async def get_profile(node: OwnerOnAnyClient, peer: str) -> Profile:
    """A known peer's card, or with `self` yours."""
    return node.profiles.get(peer)


@router.patch("/profile")
async def change_profile(node: OwnerOnAnyClient, change: ProfileChange) -> Profile:
    """Set your name, and what you say of yourself. Both are public."""
    return await node.profiles.update(name=change.name, about=change.about)


@router.get("/follows")
async def list_follows(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Followed]:
    """The topics and authors that you follow."""
    return node.follows.list(after=after, limit=limit)


@router.post("/follows/authors")
async def follow_author(node: OwnerOnAnyClient, new: NewFollow) -> Followed:
    """Follow an author, who need not be a contact."""
    return await node.follows.follow(new.author, new.alias)


@router.delete("/follows/authors/{peer}")
async def unfollow_author(node: OwnerOnAnyClient, peer: str) -> Followed:
    """Take an author out of your feed."""
    return await node.follows.unfollow(peer)


@router.put("/follows/topics/{topic}")
async def follow_topic(node: OwnerOnAnyClient, topic: str) -> Followed:
    """Follow a topic among known peers."""
    return await node.follows.follow_topic(topic)


@router.delete("/follows/topics/{topic}")
async def unfollow_topic(node: OwnerOnAnyClient, topic: str) -> Followed:
    """Take a topic out of your feed."""
    return await node.follows.unfollow_topic(topic)


@router.get("/explore/authors")
async def explore_authors(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Profile]:
    """Known peers' cards, those who posted last first."""
    return node.explore.authors(after=after, limit=limit)


@router.get("/explore/topics")
async def explore_topics(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Trend]:
    """The last week's topics, by how many known peers used each."""
    return node.explore.topics(after=after, limit=limit)


@router.get("/explore/listings")
async def explore_listings(
    node: OwnerOnAnyClient,
    q: str = "",
    kind: PostKind | None = None,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[PostCard]:
    """The Bazaar: what is offered or wanted, newest first."""
    return node.explore.listings(q, kind=kind, after=after, limit=limit)


@router.get("/explore/search")
async def explore_search(
    node: OwnerOnAnyClient,
    q: str,
    timeout: Annotated[float, Query(description="Seconds to wait for answers")] = SEARCH_SECONDS,
) -> ExploreResults:
    """Documents and capabilities of the contacts who allow it, as far as they answer in time."""
    return await node.explore.search(q, timeout=timeout)

"""Starring a post, which is one method with two routes."""

from fastapi import APIRouter

from ....features.social.publishing import PostCard
from ..access import OwnerOnAnyClient

router = APIRouter(tags=["publishing"])


@router.put("/posts/{post}/star")
async def star(node: OwnerOnAnyClient, post: str) -> PostCard:
    """Star a post."""
    return await node.comments.star(post)


@router.delete("/posts/{post}/star")
async def unstar(node: OwnerOnAnyClient, post: str) -> PostCard:
    """Take your star back."""
    return await node.comments.star(post, False)

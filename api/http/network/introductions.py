"""Introducing two contacts."""

from fastapi import APIRouter
from pydantic import Field

from ....features.contract import Given
from ....features.network.introductions import Introduction
from ..access import OwnerOnAnyClient

router = APIRouter(tags=["oversight"])


class NewIntroduction(Given):
    """Two contacts, and the names by which to introduce them."""

    peers: tuple[str, str]
    names: tuple[str, str] = Field(default=("", ""), description="By default, their own")


@router.post("/introductions")
async def introduce(node: OwnerOnAnyClient, new: NewIntroduction) -> Introduction:
    """Give two direct contacts each other's card. Each then has a request to answer."""
    return await node.introductions.introduce(*new.peers, names=new.names)

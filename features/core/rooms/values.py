"""What the rooms feature gives."""

from typing import Annotated, Literal

from pydantic import Field

from ...contract import BY_NAME, Value

SCHEME = "room:"

RoleName = Literal["creator", "admin", "member"]
RoomState = Literal["invited", "pending", "refused", "joined", "left", "removed"]
Outcome = Literal["accepted", "used", "expired", "unknown", "removed", "full"]


class Member(Value):
    """One member of a room."""

    address: str
    alias: str | None
    name: str | None  # their own choice
    role: RoleName


class Room(Value):
    """A room, as this owner stands to it."""

    id: str
    name: str
    state: RoomState = Field(description="`pending` until a member has been reached")
    members: list[str]
    admins: list[str] = Field(description="The creator is among them")
    creator: str | None
    shared_history: bool | None
    invited_by: str | None
    refusal: Outcome | None = Field(description="Why the link that was used did not work")
    void: dict[str, int] = Field(
        default={}, description="By author: the messages, events and edits held here past a cut"
    )


RoomName = Annotated[str | Room, BY_NAME]

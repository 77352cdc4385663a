"""What making a link takes and gives."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field

from ...contract import Value

WEEK_SECONDS = 7 * 24 * 3600

ExpiresIn = Annotated[int, Field(description="Seconds")]
Advertise = Annotated[Sequence[str], Field(description="HOST:PORT to carry instead of the node's")]


class Invitation(Value):
    """A link to give to someone, and when it stops working."""

    link: str
    expires_at: datetime


class Login(Value):
    """A link that signs one browser in, or pairs one phone."""

    link: str

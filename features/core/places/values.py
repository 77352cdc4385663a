"""How a caller names a place."""

from typing import Annotated

from ...contract import BY_NAME
from ..contacts import Contact
from ..rooms import Room

PlaceName = Annotated[str | Contact | Room, BY_NAME]

"""What the news feature gives."""

from typing import Any

from ...contract import Value


class Notice(Value):
    """One thing that happened. Its id is the cursor from which to resume."""

    id: str
    kind: str
    data: dict[str, Any]

from typing import Any

from ..pages import Value


class Notice(Value):
    id: str
    kind: str
    data: dict[str, Any]

from typing import Any

from ...contract import Value


class Notice(Value):
    id: str
    kind: str
    data: dict[str, Any]

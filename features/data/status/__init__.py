"""How a node is doing."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .report import StatusReport
    from .values import Progress, Status
else:
    __getattr__ = lazily(__name__)

"""The queue of what waits for the owner: peers' requests, and agents' wishes."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .approvals import Approvals, no_approval
    from .feature import FEATURE
    from .held import HeldMessages
    from .queue import STREAM, Asked, Decided, Entry
    from .values import Approval
else:
    __getattr__ = lazily(__name__)

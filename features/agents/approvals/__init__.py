"""The queue of what waits for the owner: peers' requests, and what agents ask to do."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .approvals import Approvals, no_approval
    from .feature import FEATURE
    from .queue import APPROVALS, ApprovalEntry, Decided, Proposed
    from .values import Approval, ApprovalKind
else:
    __getattr__ = lazily(__name__)

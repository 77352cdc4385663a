"""Jobs that are split among contacts' agents, within a budget, and end in a cited report."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .jobs import Jobs
    from .market import Market
    from .membership import Membership
    from .plans import Merge, Plan, Step
    from .values import (
        Bid,
        Job,
        Joining,
        PlanPreview,
        Provider,
        Report,
        Skill,
        Subtask,
        Verified,
        WorkerStatus,
    )
else:
    __getattr__ = lazily(__name__)

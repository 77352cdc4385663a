"""Jobs that are split among contacts' agents, within a budget, and end in a cited report."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .archive import verify
    from .feature import FEATURE
    from .jobs import Jobs, no_job
    from .market import Market
    from .membership import Membership
    from .parsing import from_json, from_yaml
    from .plans import Merge, Plan, Step, plan_of, shown
    from .rendering import markdown, page
    from .tree import Tree, steps_in
    from .values import (
        Bid,
        Costs,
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

"""What this feature adds to a node."""

from ...contract import Feature
from .arguments import ArgumentChecks
from .dispatcher import TaskDispatcher
from .functions import Functions
from .policy import TaskPolicy
from .projection import TaskProjection
from .reviewer import TaskReviewer
from .tasks import Tasks
from .tools import Tools

FEATURE = Feature(
    "tasks",
    projections=[TaskProjection],
    services=[Tasks, Tools, ArgumentChecks, TaskPolicy, TaskDispatcher, TaskReviewer, Functions],
)

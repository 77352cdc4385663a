"""What this feature adds to a node."""

from ...contract import Feature
from .dispatcher import TaskDispatcher
from .functions import Functions
from .judging import TaskPolicy
from .tasks import Tasks
from .tools import Tools

FEATURE = Feature("tasks", services=[Tasks, Tools, TaskPolicy, TaskDispatcher, Functions])

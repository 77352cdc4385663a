"""Tools, calls of them, and tasks."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .dispatcher import TaskDispatcher
    from .feature import FEATURE
    from .functions import Call, Functions, Tool, tool
    from .policy import Doer, TaskPolicy
    from .projection import REQUESTS, TYPES, TaskTable, fields_of
    from .reads import TaskRecord
    from .signatures import Signature
    from .tasks import Tasks, ending, reply, tool_in, tool_of
    from .tools import TOOLS, Tools
    from .values import (
        CANCEL,
        ENDED,
        INPUT,
        REQUEST,
        RESULT,
        Invocation,
        Offer,
        OfferedTool,
        Task,
        ToolError,
        plain_text,
    )
else:
    __getattr__ = lazily(__name__)

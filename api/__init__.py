"""The ways in from Python: `open_node` and `open_store` on trio, and the blocking `Client`."""

from typing import TYPE_CHECKING

from ..base.lazy import lazily

if TYPE_CHECKING:
    from ..base.errors import (
        Conflict,
        Forbidden,
        Invalid,
        KithError,
        NeedsApproval,
        NotFound,
        Paused,
        StoreFailed,
        TooLarge,
        TooOften,
        Unavailable,
    )
    from ..features.agents.agents import NewModel
    from ..features.agents.jobs import Job, Joining, Plan, Skill
    from ..features.agents.tasks import Call, Offer, Task, ToolError, tool
    from ..features.chat.messages import Outgoing
    from ..features.contract.pages import Page
    from ..features.core.contacts import Contact, Trust
    from ..features.core.delivery import Message
    from ..features.core.files import Attached, File
    from ..features.core.news import Notice
    from ..features.core.rooms import Room
    from ..features.data.documents import Doc, Operation, Text
    from ..features.data.queries import Event, Projection, View
    from ..features.data.reactors import StreamEvent, reactor
    from ..features.data.streams import NewEvent
    from ..features.knowledge.notes import Annotation, Link, Plugin, Source
    from ..features.knowledge.vault import McpResult
    from .client import Client
    from .joining import join_device
    from .node import Node
    from .restoring import restore
    from .running import open_node, open_store
else:
    __getattr__ = lazily(__name__)

__all__ = [
    "Annotation",
    "Attached",
    "Call",
    "Client",
    "Conflict",
    "Contact",
    "Doc",
    "Event",
    "File",
    "Forbidden",
    "Invalid",
    "Job",
    "Joining",
    "KithError",
    "Link",
    "McpResult",
    "Message",
    "NeedsApproval",
    "NewEvent",
    "NewModel",
    "Node",
    "NotFound",
    "Notice",
    "Offer",
    "Operation",
    "Outgoing",
    "Page",
    "Paused",
    "Plan",
    "Plugin",
    "Projection",
    "Room",
    "Skill",
    "Source",
    "StoreFailed",
    "StreamEvent",
    "Task",
    "Text",
    "TooLarge",
    "TooOften",
    "ToolError",
    "Trust",
    "Unavailable",
    "View",
    "join_device",
    "open_node",
    "open_store",
    "reactor",
    "restore",
    "tool",
]

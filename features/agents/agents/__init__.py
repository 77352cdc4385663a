"""Agents: their tokens and scopes, their mail, and those that the node itself wakes."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .agents import Agents
    from .engines import AgentEngines
    from .feature import FEATURE
    from .urls import check_url, is_local
    from .values import (
        ASSISTANT,
        NO_MODEL,
        AgentInfo,
        Engines,
        MeshTool,
        Mode,
        NewModel,
        recent_turns,
        with_instructions,
    )
    from .view import AgentView
else:
    __getattr__ = lazily(__name__)

"""Agents: their tokens and mandates, their mail, and those that the node itself wakes."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .agents import Agents
    from .engines import AgentEngines
    from .feature import FEATURE
    from .kit import Kit
    from .urls import check_url, is_local
    from .values import (
        ALL,
        ASSISTANT,
        BRIDGE_PORT,
        NO_MODEL,
        PRESETS,
        AgentInfo,
        AgentToken,
        Engines,
        MeshTool,
        Mode,
        NewModel,
        Sensitivity,
        Terms,
        with_instructions,
    )
    from .view import AgentView
else:
    __getattr__ = lazily(__name__)

"""What this feature adds to a node."""

from ...contract import Feature
from .agents import Agents
from .engines import AgentEngines
from .kit import Kit

FEATURE = Feature("agents", services=[Kit, Agents, AgentEngines])

"""What this feature adds to a node."""

from ...contract import Feature
from .agents import Agents
from .approved import ApprovedActions
from .engines import AgentEngines
from .permissions import OwnerServices
from .roster import Roster
from .sorter import MailSorter
from .trail import PeersByAgent

FEATURE = Feature(
    "agents",
    projections=[PeersByAgent],
    services=[OwnerServices, Roster, Agents, MailSorter, ApprovedActions, AgentEngines],
)

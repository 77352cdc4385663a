"""What this feature adds to a node."""

from ...contract import Feature
from .decisions import JOBS
from .handoffs import Handoffs
from .jobs import Jobs
from .market import Market
from .membership import Membership
from .planning import Planner
from .protocol import MARKET, MarketProjection
from .runner import Runner
from .table import JobProjection
from .turn import JobServices
from .worker import Worker

FEATURE = Feature(
    "jobs",
    events=[MARKET, JOBS],
    projections=[MarketProjection, JobProjection],
    services=[Market, Membership, JobServices, Planner, Runner, Worker, Jobs, Handoffs],
)

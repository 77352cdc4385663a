"""What this feature adds to a node."""

from ...contract import Feature
from .files import Files
from .quota import QUOTAS, Quotas
from .serving import FileServer

FEATURE = Feature("files", events=[QUOTAS], projections=[Quotas], services=[FileServer, Files])

"""What this feature adds to a node."""

from ...contract import Feature
from .copies import FOLDERS, Copies
from .mirrors import Mirrors
from .publisher import Publisher
from .shares import Shares

FEATURE = Feature(
    "folders",
    events=[FOLDERS],
    projections=[Copies],
    services=[Publisher, Shares, Mirrors],
    tag="vault",
)

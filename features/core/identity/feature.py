"""What this feature adds to a node."""

from ...contract import Feature
from .identity import PROFILE, Identity, Profiles

FEATURE = Feature(
    "identity",
    events=[PROFILE],
    projections=[Profiles],
    services=[Identity],
    tag="contacts",
)

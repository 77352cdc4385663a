"""What this feature adds to a node."""

from ...contract import Feature
from .introductions import INTRODUCTIONS, Introduced, Introductions

FEATURE = Feature(
    "introductions",
    events=[INTRODUCTIONS],
    projections=[Introduced],
    services=[Introductions],
    tag="oversight",
)

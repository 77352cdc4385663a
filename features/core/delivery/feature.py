"""What this feature adds to a node."""

from ...contract import Feature
from .deliveries import Deliveries
from .receipts import RECEIPTS, Receipts, ReceiptWriter

FEATURE = Feature(
    "delivery", events=[RECEIPTS], projections=[Receipts], services=[Deliveries, ReceiptWriter]
)

"""What this feature adds to a node."""

from ...contract import Feature
from .approvals import Approvals
from .held import HeldMessages
from .performer import ApprovalPerformer
from .queue import APPROVALS, ApprovalProjection

FEATURE = Feature(
    "approvals",
    events=[APPROVALS],
    projections=[ApprovalProjection],
    services=[Approvals, ApprovalPerformer, HeldMessages],
    tag="oversight",
)

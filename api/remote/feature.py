"""What this feature adds to a node."""

from ...features.contract import Feature
from .remote import Remote

FEATURE = Feature("remote", services=[Remote], tag="household")

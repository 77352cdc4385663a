"""What this feature adds to a node."""

from ...contract import Feature
from .knowledge import Knowledge
from .serving import QuestionServer

FEATURE = Feature("asking", services=[Knowledge, QuestionServer], tag="knowledge")

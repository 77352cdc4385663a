"""What this feature adds to a node."""

from ...contract import Feature
from .comments import Comments
from .follows import Follows
from .posts import Posts
from .profiles import Profiles
from .publications import Publications

FEATURE = Feature("publishing", services=[Follows, Publications, Posts, Comments, Profiles])

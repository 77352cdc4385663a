"""What this feature adds to a node."""

from ...contract import Feature
from .comments import Comments
from .events import CARDS, TEXTS, Cards, Texts
from .follows import Follows
from .notices import Notices
from .posts import Posts
from .profiles import Profiles
from .publications import Publications
from .reading import PostReader
from .relaying import Relayer
from .remarks import RELAYS, REMARKS, Relays, Remarks
from .revisions import RevisionWriter

FEATURE = Feature(
    "publishing",
    events=[CARDS, TEXTS, REMARKS, RELAYS],
    projections=[Cards, Texts, Remarks, Relays],
    services=[
        Follows,
        Publications,
        RevisionWriter,
        Posts,
        PostReader,
        Relayer,
        Comments,
        Profiles,
        Notices,
    ],
)

"""What this feature adds to a node."""

from ...contract import Feature
from .client_policy import MailboxClientPolicy
from .host import MailboxHost
from .mailboxes import Mailboxes
from .replicator import MailboxReplicator
from .roster import ROSTER, Rosters

FEATURE = Feature(
    "mailboxes",
    events=[ROSTER],
    projections=[Rosters],
    services=[Mailboxes, MailboxHost, MailboxClientPolicy, MailboxReplicator],
)

"""What this feature adds to a node."""

from ...contract import Feature
from .host import Host
from .mailboxes import Mailboxes

FEATURE = Feature("mailboxes", services=[Mailboxes, Host])

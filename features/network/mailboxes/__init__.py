"""Nodes that hold ciphertext for owners who are away: using them, and being one."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .host import MailboxHost
    from .mailboxes import Mailboxes
    from .replicator import MailboxReplicator
    from .values import DEFAULT_QUOTA, Mailbox, Tenant
else:
    __getattr__ = lazily(__name__)

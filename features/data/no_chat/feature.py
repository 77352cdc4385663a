"""What this feature adds to a node."""

from ....store import Store
from ...contract import Feature, Service, Setup
from ...core.contacts import Contacts
from .replies import NoChatReplies


class NoChat(Service):
    """Holds the replying service only where chat is not loaded, so a whole node runs none of it."""

    def __init__(self, store: Store, setup: Setup, contacts: Contacts) -> None:
        self._replies = None if "chat" in setup.groups else NoChatReplies(store, contacts)


FEATURE = Feature("no_chat", services=[NoChat])

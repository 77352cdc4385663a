"""Knowing the authors whom the owner follows, while publishing is not loaded."""

from dataclasses import dataclass

from ....crypto import is_did
from ....store import Channel, Store, Topic
from ...contract import Service, Setup, provides
from ...core.contacts import Contacts

_FOLLOWS = "kith.follows"


@dataclass(eq=False)
class UnloadedFollows(Service):
    """Keeps followed authors from counting as strangers, whose few places they would fill."""

    store: Store
    setup: Setup

    @provides(Contacts.acquaintances, _FOLLOWS)
    def _authors(self) -> set[str]:
        if "social" in self.setup.groups:
            return set()
        authors = set[str]()
        with self.store.read() as snapshot:
            for event in snapshot.timeline.scan(Topic(Channel.own(self.store.me).id, _FOLLOWS)):
                match event.body:
                    case [str(name), _] if is_did(name):
                        authors.add(name)
                    case _:
                        pass  # a topic, or a malformed event
        return authors

"""What a node that is only a store must still do for the features that it has not loaded."""

from dataclasses import dataclass
from pathlib import Path

import trio

from ...crypto import is_did
from ...store import Channel, Store, Topic
from ...store.projections import delete_index, unrecorded_since, vacuum_index
from ..contract import Feature, Service, Setup, on_change, on_rebuild, on_start, provides
from ..core.contacts import Contacts

_FOLLOWS = "kith.follows"
_MESSAGES, _VAULT = "search.db", "vault.db"


@dataclass(eq=False)
class Unloaded(Service):
    """Stands in for publishing's follows, and for the indexes of messages and of the vault."""

    store: Store
    setup: Setup
    contacts: Contacts

    @on_change(_FOLLOWS)
    def _changed(self, _: object) -> None:
        if "social" not in self.setup.groups:
            self.contacts.refresh()

    @provides(Contacts.acquaintances)
    def _authors(self) -> set[str]:
        """Keeps followed authors from counting as strangers, whose few places they would fill."""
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

    def _unloaded(self, name: str) -> Path | None:
        path = self.store.directory / name
        return path if name not in self.store.views_check.files and path.exists() else None

    @on_start()
    async def _drop_misnumbered(self) -> None:
        """The index of messages goes by arrival numbers, which begin anew if the views are lost."""
        with self.store.read() as snapshot:
            is_renumbered = unrecorded_since(snapshot) == 0
        if is_renumbered and (path := self._unloaded(_MESSAGES)):
            delete_index(path)

    @on_rebuild()
    async def _drop_erased_text(self) -> None:
        """Keeps erased text from outliving a compaction, and an index from outliving its views."""
        if path := self._unloaded(_MESSAGES):
            delete_index(path)
        # The vault needs its last scan, for a private note to stay so if it is moved and edited.
        if path := self._unloaded(_VAULT):
            await trio.to_thread.run_sync(vacuum_index, path)


FEATURE = Feature("unloaded", services=[Unloaded])

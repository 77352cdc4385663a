"""Looking after the SQLite indexes of features that this node has not loaded."""

from dataclasses import dataclass
from pathlib import Path

import trio

from ....store import Store
from ....store.projections import delete_index, unrecorded_since, vacuum_index
from ...contract import Service, on_rebuild, on_start

_MESSAGES, _VAULT = "search.db", "vault.db"


@dataclass(eq=False)
class UnloadedIndexes(Service):
    """Keeps erased text from outliving a compaction, and an index from outliving its views."""

    store: Store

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
        if path := self._unloaded(_MESSAGES):
            delete_index(path)
        # The vault needs its last scan, for a private note to stay so if it is moved and edited.
        if path := self._unloaded(_VAULT):
            await trio.to_thread.run_sync(vacuum_index, path)

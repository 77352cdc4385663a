"""Who would be let in by a move or a mark."""

from collections.abc import Mapping
from typing import NamedTuple

from .. import paths
from .index import IndexEntry
from .settings import Moves, Settings, SharedFolder
from .visibility import Marks, is_shared, sensitivity

_READERS = {"private": (), "friends": ("friends",), "public": ("friends", "public")}


class Permissions(NamedTuple):
    """The marks and the shares with others, as they are or would be."""

    marks: Marks
    shares: list[SharedFolder]

    @staticmethod
    def of(settings: Settings) -> "Permissions":
        return Permissions(settings.marks, [s for s in settings.shares if s.place != settings.me])

    def after(self, moves: Moves) -> "Permissions":
        folders = ((share, moves.shares.get(share, share.folder)) for share in self.shares)
        shares = [s.model_copy(update={"folder": f}) for s, f in folders if f is not None]
        return Permissions(self.marks.changed(moves.marks), shares)

    def places(self, path: str, entry: IndexEntry | None) -> set[str]:
        return {s.place for s in self.shares if is_shared(path, entry, s.folder, self.marks)}

    def readers(self, path: str, entry: IndexEntry) -> set[str]:
        level = sensitivity(path, entry, self.marks) if entry.key else "private"
        return {*_READERS[level], *self.places(path, entry)}


def opened(
    entries: Mapping[str, IndexEntry], now: Permissions, then: Permissions, path: str, to: str
) -> tuple[int, list[str]]:
    """How many of the files at `path` would gain readers at `to`, and who those are."""
    count, whom = 0, set[str]()
    for old, entry in entries.items():
        if paths.is_within(old, path):
            new, before = paths.moved(old, path, to), now.readers(old, entry)
            # Under another suffix it is read anew, and may say anything.
            is_reread = entry.kind != "note" and paths.suffix(new) != paths.suffix(old)
            after = entry._replace(key=new, consent="given") if is_reread else entry
            gained = then.readers(new, after) - before
            count, whom = count + bool(gained), whom | gained
    return count, ["public"] if "public" in whom else sorted(whom)

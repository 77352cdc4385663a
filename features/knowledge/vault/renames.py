"""Marks and shares follow what they were set on, even when another program moves it.

A mark closes wherever its file may have gone, on any fair sign. It opens only after a plain
renaming: one who moves a note to another folder may be doing so to hide it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from functools import cached_property

from .. import paths
from .index import IndexEntry
from .settings import Moves, SharedFolder
from .visibility import Marks, asks_to_be_public, closes, nearest_mark

Digests = Mapping[str, str]  # by path
# A file's words as they were or are, if they are to be had.
Words = Callable[[str], set[str]]

_EMPTY = "e3b0c442"  # how the digest of no bytes begins
# The part of a file's words that a new one must have: if it has changed or gone, or if it stays.
_MOVED, _COPIED = 0.5, 0.9


class Renames:
    """What became of files between two scans."""

    def __init__(self, before: Digests, after: Digests, old_words: Words, new_words: Words) -> None:
        self.before, self._after, self._words = before, after, (old_words, new_words)
        self.gone, self._new = before.keys() - after.keys(), sorted(after.keys() - before.keys())
        self._renamed: dict[str, str | None] = {}
        self._came: dict[str, list[str]] = defaultdict(list)
        for path, digest in sorted(after.items() - before.items()):
            self._came[digest].append(path)

    @cached_property
    def _folders(self) -> tuple[set[str], ...]:
        sides = self.before, self._after
        return tuple({f for path in s for f in paths.above(path)} for s in sides)

    def same(self, digest: str) -> list[str]:
        """The files that have just come to have this digest."""
        return [] if digest.startswith(_EMPTY) else self._came.get(digest, [])

    def _has_left(self, path: str) -> bool:
        return self.before[path] != self._after.get(path)

    def _successors(self, path: str) -> list[str]:
        """Files with its bytes, or else new ones with its name or most of its words."""
        if (found := self.same(self.before[path])) or not self._new:
            return found
        old, has_left = self._words[0](path), self._has_left(path)
        name = paths.name(path).casefold()

        def is_like(new: str) -> bool:
            if has_left and paths.name(new).casefold() == name:
                return True
            if not old:
                return path in self.gone and paths.parent(new) == paths.parent(path)
            return len(old & self._words[1](new)) > (_MOVED if has_left else _COPIED) * len(old)

        return [*filter(is_like, self._new)]

    def _folder_moves(self, folder: str) -> list[str]:
        """The new folders to which at least half of its files went."""
        inside, found = [p for p in self.before if paths.is_within(p, folder)], Counter[str]()
        for path in inside:
            rest = path.removeprefix(folder)
            moved = self._successors(path) if self._has_left(path) else self.same(self.before[path])
            found.update(each.removesuffix(rest) for each in moved if each.endswith(rest))
        return [
            n
            for n, count in found.items()
            if n not in self._folders[0] and 2 * count >= len(inside)
        ]

    def is_gone(self, path: str) -> bool:
        return path in self.gone or (path in self._folders[0] and path not in self._folders[1])

    def anywhere(self, path: str) -> Collection[str]:
        """Wherever a file, a folder, or the files of one that is gone, may have been put."""
        if not self._came or path in self.before:
            return self._successors(path) if self._came else ()
        inside = (each for each in self.gone if paths.is_within(each, path) and self.is_gone(path))
        return self._folder_moves(path) or [n for each in inside for n in self._successors(each)]

    def is_twin(self, path: str, new: str, opened: Collection[str]) -> bool:
        """Whether `new` is another file that had the same bytes, in a folder that was renamed.

        Not if it has come under an `opened` path that held nothing, and so before more people.
        """
        if any(each in opened and each not in self._folders[0] for each in paths.upwards(new)):
            return False
        for folder in paths.above(path) if path in self.before else ():
            if (to := self.renamed(folder)) and paths.is_within(new, to):
                old = paths.moved(new, to, folder)
                return old != path and self.before.get(old) == self.before[path]
        return False

    def renamed(self, path: str) -> str | None:
        """A path's one new name in the same folder. A folder must hold the names that it did."""
        if path not in self._renamed:
            self._renamed[path] = self._new_name(path)
        return self._renamed[path]

    def _new_name(self, path: str) -> str | None:
        if not path or not self.is_gone(path):
            return None
        if path in self.gone:
            found = [new for new in self.same(self.before[path]) if new not in self.before]
        else:
            names = _names(self.before, path)
            found = [new for new in self._folder_moves(path) if _names(self._after, new) == names]
        if len(found) == 1 and paths.parent(found[0]) == paths.parent(path):
            return found[0]
        # Or it has stayed in a folder that was renamed.
        above = self.renamed(paths.parent(path))
        return above and paths.moved(path, paths.parent(path), above)


def _names(files: Digests, folder: str) -> set[str]:
    return {path.removeprefix(folder) for path in files if paths.is_within(path, folder)}


def following(
    marks: Marks,
    lost: Digests,
    shares: Sequence[SharedFolder],
    renames: Renames,
    entries: Mapping[str, IndexEntry],
    folders: Container[str],
) -> Moves:
    """How marks and shares must move. `lost` has marked files that went, and may turn up.

    `folders` are those on the disk, with the empty ones.
    """
    moves = Moves(
        {}, {share: new for share in shares if (new := renames.renamed(share.folder))}, {}
    )
    for path, mark in marks.items():
        if (new := renames.renamed(path)) and new not in marks:
            moves.marks[new] = mark
        # Left in place, it would open a new file or folder of that name.
        is_deleted = renames.is_gone(path) and path not in folders
        if mark != "private" and (new or path in renames.gone or is_deleted):
            moves.marks[path] = None
        if path in renames.gone and not new and closes(mark, path, None, marks):
            moves.marks[path], moves.lost[path] = "private", renames.before[path]
    now = marks.changed(moves.marks)
    opened = {p for p, mark in marks.items() if mark != "private"} | {s.folder for s in shares}
    for path, mark in marks.items():
        if mark == "public" or not path:
            continue
        found = renames.same(lost[path]) if path in lost else ()
        anywhere = (new for new in renames.anywhere(path) if not renames.is_twin(path, new, opened))
        for new in (*found, *anywhere):
            if now.get(new) not in (mark, "private") and closes(mark, new, entries.get(new), now):
                moves.marks[new] = now[new] = mark
    # A note that leaves a marked folder is not made public by a key that was overruled there.
    for path in sorted(renames.gone) if marks.allow_published else ():
        if (mark := nearest_mark(path, marks)) in ("private", "friends"):
            for new in renames.anywhere(path):
                if asks_to_be_public(new, entries.get(new), now):
                    moves.marks[new] = now[new] = mark
    return moves

"""Shared files that went all at once, as those on an unplugged disk do.

They keep their entries, marks and copies in mirrors until they return or their owner says that
they were deleted. Nobody can search or read them meanwhile, since they may have been.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from .. import paths
from ..disk import Walk
from .index import UNAVAILABLE, IndexEntry

_PROBLEM = f"{UNAVAILABLE}it went with all of its folder, and mirrors keep it"


def entry(was: IndexEntry) -> IndexEntry:
    return was._replace(stamp="", key=None, consent="refused", problem=_PROBLEM)


def among(entries: Mapping[str, IndexEntry]) -> set[str]:
    return {path for path, each in entries.items() if each.problem == _PROBLEM}


def folders(missing: Collection[str], entries: Collection[str]) -> list[str]:
    """The topmost folders that hold only missing files, or else those files' own folders."""
    if not missing:
        return []
    used = {folder for path in entries if path not in missing for folder in paths.above(path)}
    emptied = ([paths.parent(p), *(f for f in paths.above(p) if f not in used)] for p in missing)
    return sorted({each[-1] for each in emptied})


def watched(gone: Iterable[str], shared: Sequence[str], attachments: str) -> set[str]:
    """Those of the `gone` paths that a mirror may hold."""
    sent = [*(each.casefold() for each in shared), attachments.casefold() or "attachments"]
    return {p for p in gone if shared and any(paths.is_within(p.casefold(), f) for f in sent)}


def held(
    old: Mapping[str, IndexEntry],
    changed: Mapping[str, IndexEntry],
    gone: Collection[str],
    found: Walk,
    identities: Mapping[str, str],
    shared: Sequence[str],
) -> set[str]:
    """Which of the files that are `gone` are taken for missing. `identities` are as they were."""
    if not gone:
        return set()
    came = [path for path in changed if path not in old]
    digests, names = {changed[path].digest for path in came}, {*map(paths.name, came)}
    lost = {path for path in gone if old[path].digest not in digests}
    same = {folder for folder in identities if identities[folder] == found.identities.get(folder)}
    # In another folder of that name, as under a mount point, a file that differs is another file.
    left = {
        folder
        for path in old.keys() & found.files.keys()
        for folder in paths.above(path)
        if folder in same or changed.get(path, old[path]).digest == old[path].digest
    }
    losses = Counter(folder for path in lost for folder in paths.above(path))
    moves = Counter(folder for path in gone if path not in lost for folder in paths.above(path))
    filled = {folder for path in found.files for folder in paths.above(path)}

    def has_vanished(folder: str, path: str) -> bool:
        """A folder is still there if any of its files is, or if most turned up elsewhere."""
        if folder in left or moves[folder] > losses[folder]:
            return False
        if losses[folder] > 1:
            return True
        if paths.name(path) in names or folder in filled:
            return False
        # The one file of a folder is deleted every day. That leaves the very same folder behind.
        return folder not in same or any(paths.is_within(each, folder) for each in shared)

    return {
        path
        for path in lost
        if old[path].problem == _PROBLEM or any(has_vanished(f, path) for f in paths.above(path))
    }

"""Shared files that went all at once, as those on an unplugged disk do.

They keep their entries, marks and copies in mirrors until they return or their owner says that
they were deleted. Nobody can search or read them meanwhile, since they may have been.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from . import paths
from .index import UNAVAILABLE, Entry
from .walk import Walk

_PROBLEM = f"{UNAVAILABLE}it went with all of its folder, and mirrors keep it"


def entry(was: Entry) -> Entry:
    return was._replace(stamp="", key=None, consent="refused", problem=_PROBLEM)


def among(entries: Mapping[str, Entry]) -> set[str]:
    return {path for path, each in entries.items() if each.problem == _PROBLEM}


def _above(path: str) -> Iterator[str]:
    return paths.upwards(paths.parent(path))


def folders(missing: Collection[str], entries: Collection[str]) -> list[str]:
    """The topmost that hold nothing else, or else their own."""
    if not missing:
        return []
    used = {folder for path in entries if path not in missing for folder in _above(path)}
    emptied = ([paths.parent(p), *(f for f in _above(p) if f not in used)] for p in missing)
    return sorted({each[-1] for each in emptied})


def held(
    old: Mapping[str, Entry],
    changed: Mapping[str, Entry],
    gone: Collection[str],
    found: Walk,
    shared: Sequence[str],
    attachments: str,
    deleted: str | None,
) -> set[str]:
    """Which of the files that are `gone` are taken for missing."""
    if not gone or not shared:
        return set()
    came = [path for path in changed if path not in old]
    digests, names = {changed[path].digest for path in came}, {*map(paths.name, came)}
    lost = {
        path
        for path in gone
        if old[path].digest not in digests
        and (deleted is None or not paths.is_within(path, deleted))
    }
    # A folder is still there if any of its files is, even under a new path.
    left = {folder for path in old if path not in lost for folder in _above(path)}
    counts = Counter(folder for path in lost for folder in _above(path))
    filled = {folder for path in found.files for folder in _above(path)}

    def has_vanished(folder: str, path: str) -> bool:
        if folder in left or counts[folder] > 1:
            return folder not in left
        # One file alone is deleted every day, but that must not empty a whole share.
        is_whole = any(paths.is_within(each, folder) for each in shared)
        is_moved = paths.name(path) in names
        return not is_moved and folder not in filled and (is_whole or folder not in found.folders)

    sent = [*(each.casefold() for each in shared), attachments.casefold() or "attachments"]
    return {
        path
        for path in lost
        if any(paths.is_within(path.casefold(), folder) for folder in sent)
        if old[path].problem == _PROBLEM or any(has_vanished(f, path) for f in _above(path))
    }

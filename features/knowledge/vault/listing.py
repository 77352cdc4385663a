"""The vault as its owner browses it, and who would be let in by a move or a mark."""

from collections.abc import Mapping
from typing import NamedTuple

from ....base.errors import NotFound
from .. import paths
from . import missing
from .index import IndexEntry
from .scanner import Scanner
from .settings import Moves, Settings, SharedFolder
from .values import Listed, Marked, Sensitivity, VaultStatus
from .visibility import FRIEND, OWNER, STRANGER, Marks, asks_to_be_public, is_shared, sensitivity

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


def folders_of(scanner: Scanner) -> set[str]:
    if scanner.is_paused or scanner.walk.closed or scanner.missing:
        above = {each for path in scanner.entries for each in paths.above(path)}
        return {"", *above, *scanner.walk.folders}
    return {*scanner.walk.folders}


def find(scanner: Scanner, path: str) -> str:
    """A file or a folder, in any letter case, and a note with or without `.md`."""
    if path in (folders := folders_of(scanner)) or path in scanner.entries:
        return path
    like = [folder for folder in folders if folder.casefold() == path.casefold()]
    note = scanner.visible_to(OWNER).find(path)
    if note and (not like or note == f"{path}.md"):
        return note
    if len(like) == 1:
        return like[0]
    raise NotFound(f"the vault has no {path[:200]!r}: see `kith vault ls`")


def status(scanner: Scanner) -> VaultStatus:
    entries, settings = scanner.entries.values(), scanner.settings
    kinds = [entry.kind for entry in entries]
    marks = settings.marks
    published = sorted(p for p, e in scanner.entries.items() if asks_to_be_public(p, e, marks))
    # Whether anything could be open is quicker to tell than what.
    opens = marks or published
    return VaultStatus(
        path=scanner.vault.path,
        state="paused" if scanner.is_paused else "ready",
        held=settings.is_held,
        notes=kinds.count("note"),
        documents=kinds.count("document"),
        attachments=kinds.count("attachment"),
        problems=len(scanner.walk.closed) + sum(bool(entry.problem) for entry in entries),
        friends=len(scanner.visible_to(FRIEND).files) if opens else 0,
        public=len(scanner.visible_to(STRANGER).files) if opens else 0,
        shared=len({share.folder for share in settings.shares if share.place != settings.me}),
        changed=scanner.changed,
        allow_published=marks.allow_published,
        published=published,
        missing=missing.folders(scanner.missing, scanner.entries),
    )


def listed(scanner: Scanner, path: str) -> Listed:
    return described(scanner, Permissions.of(scanner.settings), path, path)


def described(scanner: Scanner, permissions: Permissions, path: str, at: str) -> Listed:
    """The file or folder at `path`, as it would be `at` that place."""
    entry = scanner.entries.get(path)
    return Listed(
        path=at,
        kind=entry.kind if entry else "folder",
        sensitivity=sensitivity(at, entry, permissions.marks),
        mark=permissions.marks.get(at),
        shared_with=sorted(permissions.places(at, entry)),
        problem=entry.problem if entry else scanner.walk.closed.get(path),
    )


def beneath(scanner: Scanner, folder: str, *, deep: bool, problems: bool) -> list[str]:
    entries, closed = scanner.entries, scanner.walk.closed
    return [
        path
        for path in (*sorted(folders_of(scanner) - {folder}), *sorted(entries))
        if path and paths.is_within(path, folder)
        if deep or problems or folder in (path, paths.parent(path))
        if not problems or path in closed or (path in entries and entries[path].problem)
    ]


def marked(scanner: Scanner, path: str, to: Sensitivity | None) -> Marked:
    """What would come of a mark. For a folder, it also tells who gets any folder within it."""
    now = Permissions.of(scanner.settings)
    then = now._replace(marks=now.marks.changed({path: to}))
    itself = described(scanner, then, path, path)
    inside = (each for each in scanner.entries.items() if paths.is_within(each[0], path))
    others = sum(sensitivity(p, e, then.marks) != itself.sensitivity for p, e in inside if e.key)
    places = {
        *itself.shared_with,
        *(s.place for s in now.shares if paths.is_within(s.folder, path)),
    }
    count, whom = opened(scanner.entries, now, then, path, path)
    return Marked(
        **dict(itself, others=others, shared_with=sorted(places), opened=count, opened_to=whom)
    )

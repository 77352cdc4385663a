"""Who may see which files. Every answer is computed from a `VisibleFiles`, and nothing else."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from .. import paths
from ..notes import Content, Link, rewritten
from .index import Index, IndexEntry
from .links import Resolver
from .values import Note, Sensitivity

_CLEARED: dict[Sensitivity | None, tuple[Sensitivity, ...]] = {
    None: (),
    "public": ("public",),
    "friends": ("public", "friends"),
    "private": ("public", "friends", "private"),
}


class Marks(dict[str, Sensitivity]):
    """What the owner set, by path, and whether they let `published: true` open a note."""

    def __init__(self, marks: Mapping[str, Sensitivity], allow_published: bool = False) -> None:
        super().__init__(marks)
        self.allow_published = allow_published

    def changed(self, changes: Mapping[str, Sensitivity | None]) -> "Marks":
        """A copy. None takes a mark off."""
        both: dict[str, Sensitivity | None] = {**self, **changes}
        return Marks({path: mark for path, mark in both.items() if mark}, self.allow_published)


class Viewer(NamedTuple):
    """Someone who asks: the sensitivity that they may read, and the folders shared with them."""

    clearance: Sensitivity | None
    folders: tuple[str, ...] = ()


# Several see together only what each of them may. The owner is the empty set.
Viewers = frozenset[Viewer]
OWNER, NOBODY = Viewers(), Viewers([Viewer(None)])
FRIEND, STRANGER = Viewers([Viewer("friends")]), Viewers([Viewer("public")])


def name_of(viewers: Viewers) -> str:
    """The name of these viewers' search table, which is stored."""
    return "shelf_" + hashlib.sha256(ascii(sorted(map(ascii, viewers))).encode()).hexdigest()[:32]


def nearest_mark(path: str, marks: Marks) -> Sensitivity | None:
    for each in paths.upwards(path):
        if each in marks:
            return marks[each]
    return None


def asks_to_be_public(path: str, entry: IndexEntry | None, marks: Marks) -> bool:
    """Whether a note says `published: true`, and no mark on it or above it overrules that."""
    return bool(entry and entry.consent == "given" and not nearest_mark(path, marks))


def sensitivity(path: str, entry: IndexEntry | None, marks: Marks) -> Sensitivity:
    if entry and entry.consent == "refused":
        return "private"
    if marks.allow_published and asks_to_be_public(path, entry, marks):
        return "public"
    return nearest_mark(path, marks) or "private"


def closes(mark: Sensitivity, path: str, entry: IndexEntry | None, marks: Marks) -> bool:
    """Whether the path would be more open without such a mark. `private` also holds in a share."""
    entry = entry if entry and entry.consent == "given" else None  # a refusal may pass
    above: dict[str, Sensitivity] = {p: marks[p] for p in paths.upwards(path) if p in marks}
    unmarked = sensitivity(path, entry, Marks(above, marks.allow_published).changed({path: None}))
    return mark == "private" or (mark, unmarked) == ("friends", "public")


def is_shared(path: str, entry: IndexEntry | None, folder: str, marks: Marks) -> bool:
    """Sharing a folder opens it, but nothing in it that was closed on purpose."""
    if (entry and entry.consent == "refused") or not paths.is_within(path, folder):
        return False
    inside = (each for each in paths.upwards(path) if len(each) > len(folder))
    return "private" not in map(marks.get, inside)


def _sees(viewer: Viewer, path: str, entry: IndexEntry, marks: Marks) -> bool:
    return sensitivity(path, entry, marks) in _CLEARED[viewer.clearance] or any(
        is_shared(path, entry, folder, marks) for folder in viewer.folders
    )


class VisibleFiles:
    """The files that a set of viewers may see, and the links among those alone."""

    def __init__(self, viewers: Viewers, entries: Mapping[str, IndexEntry], marks: Marks) -> None:
        self.viewers, self.is_owner = viewers, viewers == OWNER
        self.files = {
            path: entry
            for path, entry in entries.items()
            if self.is_owner or (entry.key and all(_sees(v, path, entry, marks) for v in viewers))
        }

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.files)

    def find(self, typed: str) -> str | None:
        """A path with or without `.md`, and in any letter case if only one file fits that."""
        if exact := next((each for each in (typed, f"{typed}.md") if each in self.files), None):
            return exact
        found = self.resolver.resolve(f"/{typed}", "")
        return found if found and len(self.resolver.twins(found)) == 1 else None

    def note(self, index: Index, path: str) -> Note:
        content = index.content(self.files[path].key)
        text = (
            content.source or content.body if self.is_owner else shown(content, path, self.resolver)
        )
        keys = index.mentioning(path)
        sources = (each for each, entry in self.files.items() if entry.key in keys and each != path)
        return Note(
            path=path,
            title=paths.title(path),
            text=text,
            tags=[*content.tags],
            aliases=[*content.aliases],
            date=content.date,
            category=content.category,
            version=self.files[path].digest if self.is_owner else None,
            links=self._targets(content, path),
            backlinks=sorted(
                each
                for each in sources
                if path in self._targets(index.content(self.files[each].key), each)
            ),
        )

    def _targets(self, content: Content, path: str) -> list[str]:
        links = (link for link in content.links_for(is_owner=self.is_owner) if not link.is_embed)
        found = (self.resolver.resolve(link.target, path) for link in links if link.target)
        return [*dict.fromkeys(filter(None, found))]


def shown(content: Content, path: str, resolver: Resolver) -> str:
    """A note's text for others. Of a link that leads nowhere, they get only its words."""

    def instead(link: Link) -> str | None:
        return None if resolver.resolve(link.target, path) else link.label

    return rewritten(content.body, content.links, instead)

"""Which files go with some shared folders, and in what form."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import disk, notes, paths
from ..notes import Content
from ..vault import (
    Digests,
    Index,
    IndexEntry,
    Marks,
    Resolver,
    Scanner,
    SharedFolder,
    is_shared,
    nearest_mark,
    shown,
)


class OutgoingFile(NamedTuple):
    """The version of a file that a peer or a room is to have."""

    digest: str
    text: str | None = None  # unless the file goes as it is


class Renderings:
    """The texts that one place is to have, kept so that a change renders only what it changed.

    A text depends on nothing but its file's content and on which of its links lead anywhere.
    """

    def __init__(self) -> None:
        self._targets: dict[IndexEntry, list[str]] = {}
        self._texts: dict[IndexEntry, tuple[list[bool], OutgoingFile | None]] = {}

    def keep_only(self, entries: set[IndexEntry]) -> None:
        for held in (self._targets, self._texts):
            for entry in held.keys() - entries:
                del held[entry]

    def targets(self, index: Index, entry: IndexEntry) -> list[str]:
        """What a note's links name."""
        if entry not in self._targets:
            links = index.content(entry.key).links if entry.kind == "note" else ()
            self._targets[entry] = [link.target for link in links]
        return self._targets[entry]

    def text(
        self, index: Index, path: str, entry: IndexEntry, resolver: Resolver
    ) -> OutgoingFile | None:
        """None for a file that goes as it is."""
        leading = [bool(resolver.resolve(each, path)) for each in self.targets(index, entry)]
        if entry not in self._texts or self._texts[entry][0] != leading:
            text = (content := index.content(entry.key)).copy
            if entry.kind == "note":
                text = _with_properties(content, shown(content, path, resolver))
            file = None if text is None else OutgoingFile(disk.digest_of(text.encode()), text)
            self._texts[entry] = leading, file
        return self._texts[entry][1]


def for_self(
    scanner: Scanner, shares: Sequence[SharedFolder], sent: Digests
) -> dict[str, OutgoingFile]:
    """The owner's other devices get all that is in the folders, and what their notes use."""
    entries = {
        path: entry
        for path, entry in scanner.entries.items()
        if entry.key or not entry.problem or (entry.is_unavailable and path in sent)
    }
    inside = {p for p in entries if any(paths.is_within(p, share.folder) for share in shares)}
    resolver = Resolver(entries)
    used = {
        found
        for path in inside
        for link in scanner.index.content(entries[path].key).links_for(is_owner=True)
        if (found := resolver.resolve(link.target, path)) and entries[found].kind != "note"
    }
    kept = {path for path in inside | used if entries[path].is_unavailable}
    if kept:  # there is no telling which attachments those use
        used |= {path for path in sent if path in entries and entries[path].kind != "note"}
    return {
        p: OutgoingFile(sent[p] if entries[p].is_unavailable else entries[p].digest)
        for p in sorted(inside | used)
    }


def for_others(
    scanner: Scanner,
    shares: Sequence[SharedFolder],
    marks: Marks,
    sent: Digests,
    renderings: Renderings,
) -> dict[str, OutgoingFile]:
    """An attachment goes only with a note that uses it, since a hidden note's lies beside it.

    What was `sent` stays as it is while the disk does not give it, unless a mark closes it.
    """
    kept = {p for p in sent if (entry := scanner.entries.get(p)) and entry.is_unavailable}
    entries = scanner.entries | {p: scanner.entries[p]._replace(consent=None) for p in kept}
    chosen, usable = set[str](), set[str]()
    for path, entry in entries.items():
        through = [share for share in shares if is_shared(path, entry, share.folder, marks)]
        if through and (entry.kind != "attachment" or any(s.all_files for s in through)):
            chosen.add(path)
        elif through or _is_kept_for_notes(scanner, path, entry, marks):
            usable.add(path)
    index, linking = scanner.index, chosen - kept
    if any(entries[path].kind == "note" for path in kept & chosen):
        chosen.update(usable.intersection(sent))  # there is no telling which that note uses
    # Among all of them, or one of the same name could go in the place of the one that is meant.
    files = Resolver(path for path, entry in entries.items() if entry.kind != "note")
    for path in linking:
        targets = renderings.targets(index, entries[path])
        chosen.update(usable.intersection(files.resolve(each, path) for each in targets))
    resolver = Resolver(chosen)
    outgoing = {
        p: OutgoingFile(sent[p] if p in kept else entries[p].digest) for p in sorted(chosen)
    }
    for path in chosen - kept:
        if text := renderings.text(index, path, entries[path], resolver):
            outgoing[path] = text
    # Not only the chosen, since a place's shares are also asked about one at a time.
    renderings.keep_only({*entries.values()})
    return outgoing


def _is_kept_for_notes(scanner: Scanner, path: str, entry: IndexEntry, marks: Marks) -> bool:
    """Whether a file is where Obsidian puts attachments. A note pulls in none from elsewhere."""
    folder = paths.parent(path).casefold()
    if entry.kind == "note" or entry.consent == "refused" or nearest_mark(path, marks) == "private":
        return False
    if not folder:
        return entry.kind == "attachment" and not scanner.attachments
    return paths.is_within(folder, scanner.attachments.casefold() or "attachments")


def _with_properties(content: Content, text: str) -> str:
    """Of the frontmatter, only what a plugin has read and the text does not already say."""
    inline = set(text.split()) if content.tags else set[str]()
    fields = {
        "tags": [tag for tag in content.tags if f"#{tag}" not in inline],
        "aliases": [*content.aliases],
        "date": content.date,
        "category": content.category,
    }
    return notes.with_frontmatter({name: value for name, value in fields.items() if value}, text)

"""Which file a link means, by Obsidian's rules. An alias is a label, and never a target."""

import posixpath
from collections.abc import Iterable

from .. import paths


def key_of(target: str) -> str:
    """A key that is equal for a file and for every link that could mean it."""
    return paths.name(target).casefold().removesuffix(".md")


class Resolver:
    """Resolves links among the files that it is given, as if no other existed."""

    def __init__(self, files: Iterable[str]) -> None:
        self._named: dict[str, list[str]] = {}
        for path in sorted(files, key=lambda path: (len(path), path)):
            self._named.setdefault(paths.name(path).casefold(), []).append(path)

    def twins(self, path: str) -> list[str]:
        """The files whose path is that one, but for letter case."""
        named = self._named.get(paths.name(path).casefold(), ())
        return [each for each in named if each.casefold() == path.casefold()]

    def resolve(self, target: str, source: str) -> str | None:
        """A whole path wins, then one within the source's folder, then the shortest."""
        if not target:
            return source
        wanted, here = target.casefold(), paths.parent(source).casefold()
        if "." not in paths.name(wanted) or paths.name(wanted) not in self._named:
            wanted += ".md"
        if wanted.startswith(("./", "../")):
            wanted = posixpath.normpath(f"/{here}/{wanted}")
        if whole := self.twins(wanted.removeprefix("/")):
            return whole[0]
        named = self._named.get(paths.name(wanted), ())
        ending = [path for path in named if path.casefold().endswith(f"/{wanted}")]
        near = (path for path in ending if paths.is_within(path.casefold(), here))
        return next(near, None) or next(iter(ending), None)

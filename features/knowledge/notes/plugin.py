"""What a vault's plugin is."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel

from .content import Link


class Source(NamedTuple):
    """A note, as a plugin is given it to annotate."""

    text: str  # with neither frontmatter nor comments
    fields: Mapping[str, Sequence[str]]  # the frontmatter's values as typed, by lower-case key


class Annotation(NamedTuple):
    """What a plugin found in a note. Whoever may see the note sees all of this."""

    tags: Sequence[str] = ()
    aliases: Sequence[str] = ()
    date: str | None = None
    category: str | None = None
    links: Sequence[Link] = ()


class Plugin:
    """Named by an entry point in the group `kithmesh.plugins`. Its methods run on a thread.

    It is shown one file at a time, and must carry nothing from one to the next.
    """

    class Settings(BaseModel, extra="forbid"):
        """What `kith vault configure` may set."""

    # Of the files that `extract` reads, such as ".epub".
    suffixes: ClassVar[Sequence[str]] = ()

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def extract(self, data: bytes) -> str:
        raise NotImplementedError("a plugin that lists suffixes needs `extract`")

    def annotate(self, note: Source) -> Annotation:
        return Annotation()

    def embed(self, text: str) -> Sequence[float]:
        """If a plugin overrides this, search also goes by the angle between such vectors."""
        return ()

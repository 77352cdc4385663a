"""What a file says, and which part of that others may read. Nothing here touches a log."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .content import MAX_TEXT, NOTE_SUFFIXES, Consent, Content, Kind, Link, rewritten
    from .formats import plain
    from .frontmatter import split, with_frontmatter
    from .markup import without_comments
    from .obsidian import Obsidian
    from .plugin import Annotation, Plugin, Source
    from .reader import (
        MAX_DOCUMENT,
        PAGE_SUFFIXES,
        VERSION,
        ContentReader,
        blame,
        cause,
        has_frontmatter,
    )
else:
    __getattr__ = lazily(__name__)

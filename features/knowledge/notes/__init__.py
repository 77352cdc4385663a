"""What a file says, and which part of that others may read. Nothing here touches a log."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .content import Consent, Content, Kind, Link, rewritten
    from .formats import plain
    from .frontmatter import split
    from .markup import without_comments
    from .obsidian import Obsidian
    from .plugin import Annotation, Plugin, Source
else:
    __getattr__ = lazily(__name__)

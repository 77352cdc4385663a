"""A folder of notes: its index, and who may see what of it."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .answers import Answers, no_note
    from .feature import FEATURE
    from .index import Index, IndexEntry
    from .indexer import Indexer
    from .links import Resolver
    from .query import Query
    from .renames import Digests
    from .scanner import Scanner
    from .settings import MARKS, SHARES, VAULTS, Settings, SharedFolder, name_for
    from .values import DiskPath, Hit, Listed, McpResult, Moved, Note, PluginInfo, VaultStatus
    from .vault import Vault
    from .visibility import (
        FRIEND,
        NOBODY,
        OWNER,
        STRANGER,
        Marks,
        Viewer,
        Viewers,
        is_shared,
        nearest_mark,
        shown,
    )
else:
    __getattr__ = lazily(__name__)

"""A folder of notes: its index, and who may see what of it."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .answers import Answers, no_note
    from .editing import Notes
    from .feature import FEATURE
    from .indexer import Indexer
    from .plugins import Plugins
    from .query import Query
    from .settings import Settings
    from .values import (
        DiskPath,
        Hit,
        Listed,
        Marked,
        McpResult,
        Moved,
        Note,
        PluginInfo,
        Sensitivity,
        VaultChange,
        VaultStatus,
    )
    from .vault import Vault, folder_at
    from .visibility import OWNER, Viewer, Viewers
else:
    __getattr__ = lazily(__name__)

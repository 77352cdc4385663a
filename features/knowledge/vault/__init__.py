"""A folder of notes: its index, and who may see what of it."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .editing import Notes
    from .feature import FEATURE
    from .plugins import Plugins
    from .values import (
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
    from .vault import Vault
else:
    __getattr__ = lazily(__name__)

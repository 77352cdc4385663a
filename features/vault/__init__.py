"""A folder of notes: its index, and who may see what of it."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .editing import Notes
    from .plugins import Plugins
    from .values import (
        Change,
        Hit,
        Listed,
        Marked,
        McpResult,
        Moved,
        Note,
        PluginInfo,
        Sensitivity,
        VaultStatus,
    )
    from .vault import Vault

__getattr__ = lazily(
    __name__,
    "values",
    "vault",
    "paths",
    "walk",
    "vault",
    "editing",
    "plugins",
    "listing",
    "missing",
)
__all__ = [
    "Change",
    "Hit",
    "Listed",
    "Marked",
    "McpResult",
    "Moved",
    "Note",
    "Notes",
    "PluginInfo",
    "Plugins",
    "Sensitivity",
    "Vault",
    "VaultStatus",
]

"""Syncing with a peer through a file."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .bundles import FEATURE, Bundles
    from .values import ImportedBundle
else:
    __getattr__ = lazily(__name__)

"""Folders of a vault that are replicated to others, and the copies that they keep."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .shares import Shares
    from .values import Mirror
else:
    __getattr__ = lazily(__name__)

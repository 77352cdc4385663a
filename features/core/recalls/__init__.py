"""Telling former readers which of the owner's posts have been erased."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .recalls import Recalls
else:
    __getattr__ = lazily(__name__)

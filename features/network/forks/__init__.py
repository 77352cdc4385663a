"""Telling the owner of forks, and mending those of this home's own logs."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .forks import Forks
else:
    __getattr__ = lazily(__name__)

"""The raw logs as their owner sees them: entries, proofs, checks, and news of a fork."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .logs import FEATURE
    from .values import Damaged
else:
    __getattr__ = lazily(__name__)

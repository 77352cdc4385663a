"""Finding out what is wrong with a node."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily
from .values import Finding, Health, Level, Loss, Repaired

if TYPE_CHECKING:
    from .doctor import Doctor

__all__ = ["Doctor", "Finding", "Health", "Level", "Loss", "Repaired"]
__getattr__ = lazily(__name__, "doctor")

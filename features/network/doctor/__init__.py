"""Finding out what is wrong with a node."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .doctor import Doctor
    from .feature import FEATURE
    from .repairs import Repairs
    from .values import Finding, Health, Level, Loss, Repaired
else:
    __getattr__ = lazily(__name__)

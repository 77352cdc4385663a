"""The agent bridge: EnvoyMesh's contract, so that agents written for it work unchanged."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
else:
    __getattr__ = lazily(__name__)

"""The connections to other devices, over which runs and questions travel."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .peers import Peers
else:
    __getattr__ = lazily(__name__)

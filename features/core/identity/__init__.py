"""Who this home is: its address, its device, its card, and the name that it gives in public."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .identity import FEATURE, Identity, check_name, name_of, parse_advertised
    from .values import Me
else:
    __getattr__ = lazily(__name__)

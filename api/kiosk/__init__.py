"""A page on a port of its own, which issues one invite at the press of a button."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .kiosk import FEATURE, Kiosk
else:
    __getattr__ = lazily(__name__)

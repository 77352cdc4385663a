"""Serving the app to phones, over TLS."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .remote import FEATURE, Remote
    from .superseded import notice
    from .values import DEFAULT_AT, Access, Remoting
else:
    __getattr__ = lazily(__name__)

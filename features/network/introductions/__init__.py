"""Vouching for one contact to another."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .introductions import FEATURE, Introductions
    from .values import Introduction
else:
    __getattr__ = lazily(__name__)

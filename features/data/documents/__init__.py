"""Each room's document: reading it, patching it, following it, and its history."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .documents import FEATURE
    from .drafts import Draft, Text, splices
    from .values import Doc, DocumentChange, Letters, Operation, split_heads
else:
    __getattr__ = lazily(__name__)

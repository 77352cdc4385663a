"""Each room's document: reading it, patching it, following it, and its history."""

from .documents import Documents
from .drafts import Draft, Text, splices
from .values import Change, Doc, Heads, Operation, Ops, Patched, parse_ops

__all__ = [
    "Change",
    "Doc",
    "Documents",
    "Draft",
    "Heads",
    "Operation",
    "Ops",
    "Patched",
    "Text",
    "parse_ops",
    "splices",
]

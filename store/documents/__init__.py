"""Each room's Automerge document, made from the edits in its state channel."""

from .documents import Documents, State
from .history import Effect, Revision
from .ops import MAX_PATCH_OPS, Op, Path

__all__ = ["MAX_PATCH_OPS", "Documents", "Effect", "Op", "Path", "Revision", "State"]

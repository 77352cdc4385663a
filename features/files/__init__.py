"""Files attached to messages: adding them, fetching them from whoever has them, reading them."""

from .files import AUTO_BYTES, WAIT_SECONDS, Files, check_size
from .saving import check_free, new_file, safe_name
from .values import Attached, File, FileName, FileStatus, Space, shown

__all__ = [
    "AUTO_BYTES",
    "WAIT_SECONDS",
    "Attached",
    "File",
    "FileName",
    "FileStatus",
    "Files",
    "Space",
    "check_free",
    "check_size",
    "new_file",
    "safe_name",
    "shown",
]

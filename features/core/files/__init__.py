"""Files attached to messages: adding them, fetching them from whoever has them, reading them."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .files import AUTO_BYTES, WAIT_SECONDS, Files, check_size
    from .labels import shown
    from .saving import check_free, new_file, safe_name
    from .transfer import CHUNK, HASHES, Transfer
    from .values import Attached, File, FileName, FileStatus, Space
else:
    __getattr__ = lazily(__name__)

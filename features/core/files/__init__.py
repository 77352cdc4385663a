"""Files attached to messages: adding them, fetching them from whoever has them, reading them."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .downloads import AUTO_BYTES
    from .feature import FEATURE
    from .files import Files
    from .labels import check_size, shown
    from .saving import check_free, new_file, safe_name
    from .serving import FileServer, MayHave
    from .transfer import CHUNK, HASHES, Transfer
    from .values import WAIT_SECONDS, Attached, File, FileName, FileStatus, Space
else:
    __getattr__ = lazily(__name__)

"""A program's own events, in named streams that stay out of inboxes."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .checks import check_label, takes
    from .streams import FEATURE, Streams
    from .values import MAX_BATCH, In, NewEvent, check_name
else:
    __getattr__ = lazily(__name__)

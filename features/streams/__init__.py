"""A program's own events, in named streams that stay out of inboxes."""

from .checks import check_label, takes
from .streams import MAX_BATCH, Events, NewEvent, StreamInfo, Streams

__all__ = ["MAX_BATCH", "Events", "NewEvent", "StreamInfo", "Streams", "check_label", "takes"]

"""A program's own events, in named streams that stay out of inboxes."""

from .streams import MAX_BATCH, Events, NewEvent, StreamInfo, Streams, check_label

__all__ = ["MAX_BATCH", "Events", "NewEvent", "StreamInfo", "Streams", "check_label"]

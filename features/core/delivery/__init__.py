"""What messages and programs' events share: how they are shown, acknowledged and erased."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .acknowledging import Acknowledger
    from .deliveries import Deliveries, Presented, no_message
    from .feature import FEATURE
    from .kinds import (
        CHAT_KINDS,
        CHAT_STREAM,
        QUIET,
        carries_messages,
        is_app_event,
        is_message,
        item_key,
    )
    from .routing import DIRECTLY, Routing, current_task
    from .values import ACK, PRESENCE, STARTED, UPDATED, Message, Sent
else:
    __getattr__ = lazily(__name__)

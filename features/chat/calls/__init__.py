"""Voice calls between contacts' browsers. The nodes carry only the signalling."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .calls import FEATURE, RECORD, RING_SECONDS, Calls
    from .values import IceServer, Servers, VoiceCall
else:
    __getattr__ = lazily(__name__)

"""The owner's family: its members, their chat, and each person's threads with the model."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .family import FAMILY_CHAT, Family
    from .feature import FEATURE
    from .threads import Threads
    from .values import NewBot, NewLine, NewThread
else:
    __getattr__ = lazily(__name__)

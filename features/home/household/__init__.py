"""Those who reach this node from their phones: its owner, and their family."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .family import Family
    from .feature import FEATURE
    from .phones import Phones
    from .push import Push
    from .threads import Threads
    from .values import (
        Bot,
        Line,
        NewBot,
        NewLine,
        NewThread,
        Person,
        Phone,
        Profile,
        Subscription,
        Thread,
    )
else:
    __getattr__ = lazily(__name__)

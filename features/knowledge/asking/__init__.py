"""Asking vaults questions, one's own and those of peers, and answering theirs."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .composing import checked
    from .feature import FEATURE
    from .knowledge import Knowledge
    from .values import DEADLINE_SECONDS, EVERYONE, Asked, PassageResults
else:
    __getattr__ = lazily(__name__)

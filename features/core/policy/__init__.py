"""What a peer may do here."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .policy import (
        MAX_HOPS,
        Action,
        Decision,
        Incoming,
        Verdict,
        allows,
        decide,
        is_heard,
        verdict,
    )
else:
    __getattr__ = lazily(__name__)
